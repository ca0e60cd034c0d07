package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// maxFile is far above any settings file's size, and keeps a wrong file out of memory.
const maxFile = 128 << 20

// file is a settings file at one moment.
type file struct {
	// path is the target, if the file was reached through a symbolic link.
	path             string
	isLinked, exists bool
	// info is the file as it was read, or nil if there was none.
	info fs.FileInfo
	data string
}

func readFile(path string) (file, error) {
	f := file{path: path}
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if f.path, err = filepath.EvalSymlinks(path); err != nil {
			return f, fmt.Errorf("it is a link that leads nowhere: %w", err)
		}
		f.isLinked = true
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
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil // Another setup has just removed it.
	}
	f.exists, f.info, f.data = true, info, string(data)
	return f, err
}

// isCurrent reports whether the disk has the file as f has it.
func (f file) isCurrent() bool {
	now, err := readFile(f.path)
	return err == nil && now.exists == f.exists && now.data == f.data
}

// The byte-order marks that a file keeps.
const markUTF8, markUTF16 = "\xef\xbb\xbf", "\xff\xfe"

var utf16 = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)

// decoded returns the file as UTF-8 without a mark, and whether all of its lines end in CRLF.
func (f file) decoded() (text string, isCRLF bool) {
	text = strings.TrimPrefix(f.data, markUTF8)
	if strings.HasPrefix(f.data, markUTF16) {
		text, _ = utf16.NewDecoder().String(f.data) // It replaces what is not UTF-16, and never fails.
	}
	n := strings.Count(text, "\r\n")
	return text, n > 0 && n == strings.Count(text, "\n")
}

// text returns the file as a [Draft] has it. A file with both kinds of line end keeps each where it is.
func (f file) text(allowUTF16 bool) (string, error) {
	text, isCRLF := f.decoded()
	if isCRLF {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	if strings.HasPrefix(f.data, markUTF16) && (!allowUTF16 || f.encode(text) != f.data) || strings.Contains(text, "\x00") {
		return "", errors.New("it is not UTF-8 text")
	}
	return text, nil
}

// encode gives a draft's text the file's line ends, encoding and mark.
func (f file) encode(text string) string {
	if _, isCRLF := f.decoded(); isCRLF {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if strings.HasPrefix(f.data, markUTF8) {
		return markUTF8 + text
	} else if strings.HasPrefix(f.data, markUTF16) {
		text, _ = utf16.NewEncoder().String(text) // It replaces what is not UTF-8, and never fails.
	}
	return text
}
