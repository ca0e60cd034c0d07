package daemontest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// FilesWith returns the files of the state folder that hold a text, compressed or not.
func (d *Daemon) FilesWith(text string) (found []string) {
	d.t.Helper()
	folder := os.DirFS(d.Options.Paths.State)
	livetest.Must(d.t, fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && entry.Type().IsRegular() && !strings.HasSuffix(path, ".lock") {
			data, err = fs.ReadFile(folder, path)
		}
		if start := bytes.Index(data, []byte("\xff\x06\x00\x00S2sTwO")); start >= 0 {
			unpacked, _ := io.ReadAll(s2.NewReader(bytes.NewReader(data[start:]))) // It ends in a checksum that is no part of the stream.
			data = append(data, unpacked...)
		}
		if bytes.Contains(data, []byte(text)) {
			found = append(found, path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return found
}

// WantOnDisk requires that the state folder holds each of the texts, or else none of them.
func (d *Daemon) WantOnDisk(held bool, when string, texts ...string) {
	d.t.Helper()
	for _, text := range texts {
		if files := d.FilesWith(text); len(files) > 0 != held {
			d.t.Errorf("%s, %q is in the files %q", when, text, files)
		}
	}
}
