package layers

// ownRoot is false on Windows, where the client keeps local settings in the session's folder.
func ownRoot(string) bool { return false }
