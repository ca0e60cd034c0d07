package claude

import (
	"encoding/json"
	"errors"
	"io/fs"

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

// cachedFile holds the content of a JSON file as of the last time that it could be decoded.
type cachedFile[T any] struct {
	value   T
	file    tail.Freshness
	problem error
}

func (w *cachedFile[T]) refresh(path string) {
	if !tail.StampOf(path).Exists() {
		*w = cachedFile[T]{}
	} else if w.file.Stale(path) {
		var value T
		if _, w.problem = readJSON(path, &value); w.problem == nil || errors.Is(w.problem, fs.ErrNotExist) {
			w.value, w.problem = value, nil
		} else {
			w.file.Distrust()
		}
	}
}
