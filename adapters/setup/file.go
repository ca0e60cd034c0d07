package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFile is far above any settings file's size, and keeps a wrong file out of memory.
const maxFile = 128 << 20

// file is a settings file's text, and the properties that the file keeps when its text changes.
type file struct {
	// path is the target, if the file was reached through a link.
	path           string
	linked, exists bool
	mode           fs.FileMode
	bom, crlf      bool
	text           string
}

func readFile(path string) (file, error) {
	f := file{path: path, mode: 0o600}
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if f.path, err = filepath.EvalSymlinks(path); err != nil {
			return f, fmt.Errorf("it is a link that leads nowhere: %w", err)
		}
		f.linked = true
	}
	info, err := os.Stat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f, nil
	case err != nil:
		return f, err
	case !info.Mode().IsRegular():
		return f, errors.New("it is not a regular file")
	case info.Size() > maxFile:
		return f, errors.New("it is larger than 128 MiB")
	}
	data, err := os.ReadFile(f.path)
	if err != nil {
		return f, err
	}
	f.exists, f.mode = true, info.Mode().Perm()
	f.text, _, err = transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil || slices.Contains(data, 0) {
		return f, errors.New("it is not UTF-8 text")
	}
	f.bom = len(f.text) != len(data)
	// A file with both kinds of line end keeps each where it is.
	if n := strings.Count(f.text, "\r\n"); n > 0 && n == strings.Count(f.text, "\n") {
		f.text, f.crlf = strings.ReplaceAll(f.text, "\r\n", "\n"), true
	}
	return f, nil
}

func (f file) action(text string) Action {
	switch {
	case !f.exists:
		return Create
	case text == "" && !f.linked:
		return Delete
	}
	return Modify
}

func (f file) save(text string, ownDir bool) error {
	dir := filepath.Dir(f.path)
	if f.action(text) == Delete {
		err := os.Remove(f.path)
		if err == nil && ownDir {
			_ = os.Remove(dir) // The folder stays if the user has put something in it.
		}
		return err
	}
	if f.mode&0o200 == 0 {
		return errors.New("it is read-only")
	}
	if f.crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if f.bom {
		text = "\uFEFF" + text
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".ccbus-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Chmod(f.mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), f.path)
}
