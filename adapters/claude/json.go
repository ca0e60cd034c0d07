package claude

import (
	"encoding/json"

	"github.com/ccbus/ccbus/adapters/tail"
)

// readJSON decodes a small file, such as a registry entry, and returns its bytes too.
func readJSON[T any](path string, into *T) ([]byte, error) {
	data, err := tail.ReadSmall(path)
	if err != nil {
		return nil, err
	}
	return data, json.Unmarshal(data, into)
}
