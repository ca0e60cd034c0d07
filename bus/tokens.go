package bus

// Tokens counts what a model read and wrote. Each response counts once, those of subagents too.
type Tokens struct {
	// Input leaves out what was read from the cache or written to it.
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cacheRead"`
	CacheWrite int64 `json:"cacheWrite"`
}
