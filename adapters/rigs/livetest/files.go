package livetest

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// Put replaces a file at one stroke, making its folder if need be. Unlike the rest
// of the package, Put and Append may be called from any goroutine.
func Put(t testing.TB, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)); err != nil {
		t.Error(err)
	}
}

// Append adds to a file, making it and its folder if need be.
func Append(t testing.TB, path, content string) {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // If that fails, so does the rest.
	f, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err == nil {
		_, err = f.WriteString(content)
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		t.Error(err)
	}
}

// Exists reports whether there is a file or a folder at path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Read returns a file's content.
func Read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	Must(t, err)
	return string(data)
}
