package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/config/paths"
)

// Recording is the clients' folders, by client, as the variables and defaults of one shell gave them.
// The file [paths.Paths.Recorded] is a JSON object with one for each command that has made one.
// A daemon watches them all, so that it does not matter which session or service started it.
type Recording map[string][]string

// Own returns the clients' folders as they would be with nothing recorded, and those of
// them that are worth recording, since config.yaml does not give them.
func (s Schema) Own(p paths.Paths) (all, toRecord Recording, err error) {
	var c Config
	settings, err := s.keys().loadOver(p, nil, &c)
	if err != nil {
		return nil, nil, err
	}
	all, toRecord = Recording{}, Recording{}
	for _, setting := range settings {
		if client, isDirs := strings.CutSuffix(setting.Key, ".dirs"); isDirs {
			if all[client] = c.Dirs(client); setting.Origin != FromFile {
				toRecord[client] = c.Clients[client].Dirs
			}
		}
	}
	return all, toRecord, nil
}

// withRecorded returns the keys with the recorded folders added to their defaults.
func (keys keySet) withRecorded(path string) (keySet, error) {
	recordings, err := readRecordings(path)
	keys = slices.Clone(keys)
	for i, k := range keys {
		client, isDirs := strings.CutSuffix(k.name, ".dirs")
		if !isDirs {
			continue
		}
		_, own, wrong := k.check(k.fallback)
		if wrong != nil {
			continue // It is reported if no stronger layer has a value.
		}
		// The recorded ones go first, so that a profile's account does not depend on which session has started the daemon.
		var listed, dirs []string
		for _, by := range slices.Sorted(maps.Keys(recordings)) {
			listed = append(listed, recordings[by][client]...)
		}
		for _, dir := range append(listed, own...) {
			isSame := func(other string) bool { return sameFolder(other, dir) }
			if i := slices.IndexFunc(own, isSame); i >= 0 {
				dir = own[i]
			}
			if !slices.ContainsFunc(dirs, isSame) {
				dirs = append(dirs, dir)
			}
		}
		if len(dirs) > len(own) {
			keys[i].fallback = value{node: k.node(dirs), origin: FromRecording, source: path}
		}
	}
	return keys, err
}

func sameFolder(a, b string) bool {
	if a == b {
		return true
	}
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func readRecordings(path string) (recordings map[string]Recording, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the recorded folders: %w", err)
	}
	const advice = "; delete the file, and run `ccbus setup` or `ccbus service install` again"
	if err := json.Unmarshal(data, &recordings); err != nil {
		return nil, invalid{path, "this is no list of recorded folders" + advice}
	}
	for _, recording := range recordings {
		for _, dir := range slices.Concat(slices.Collect(maps.Values(recording))...) {
			if !filepath.IsAbs(dir) {
				return nil, invalid{path, fmt.Sprintf("%q is not a full path%s", dir, advice)}
			}
		}
	}
	return recordings, nil
}
