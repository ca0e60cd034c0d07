package setup

import "os"

// mayWrite says why this user cannot write to a file. A folder's read-only mark means nothing on Windows.
func mayWrite(path string) error {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return f.Close()
}

// imitate fails, since a new file would have neither the access list nor the hard links of the old one.
func imitate(*os.File, string) error { return errNoReplacement }

// giveToFoldersOwner does nothing, since a new file inherits its folder's access list.
func giveToFoldersOwner(string) error { return nil }
