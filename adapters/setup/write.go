package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

var (
	// errNoReplacement says that a new file cannot take the place of an old one without a loss.
	errNoReplacement = errors.New("it cannot be replaced")
	errTorn          = errors.New("it may be half written")
)

// checkWritable says why a file cannot be changed. A mode that forbids writing holds for root too.
func checkWritable(f file) error {
	if f.exists {
		if f.info.Mode()&0o200 == 0 {
			return errors.New("it is read-only")
		}
		if err := mayWrite(f.path); err != nil {
			return fmt.Errorf("it is read-only: %w", err)
		}
	}
	dir := filepath.Dir(f.path)
	for _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir); _, err = os.Lstat(dir) {
		dir = filepath.Dir(dir)
	}
	if err := mayWrite(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the folder %s is read-only: %w", dir, err)
	}
	return nil
}

// become changes the file on the disk from f to next. It fails with errBusy if the disk no longer has f.
func (f file) become(next file) error {
	if !next.exists {
		if !f.isCurrent() {
			return errBusy
		}
		return os.Remove(f.path)
	}
	err := f.replace(next.data)
	if errors.Is(err, errNoReplacement) && f.exists {
		return f.overwrite(next.data)
	}
	return err
}

// replace writes a new file and renames it into place, so that a reader or a crash finds the old text or the new.
func (f file) replace(data string) error {
	// The name is fixed, so that what a crash leaves is removed by the next run.
	name := f.path + ".ccbus-new"
	_ = os.Remove(name)
	draft, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(name)
	defer draft.Close()
	if !f.exists {
		err = giveToFoldersOwner(name)
	} else if imitate(draft, f.path) != nil {
		err = errNoReplacement
	}
	if err == nil {
		_, err = draft.WriteString(data)
	}
	if err == nil {
		err = errors.Join(draft.Sync(), draft.Close())
	}
	if err != nil {
		return err
	}
	if !f.isCurrent() {
		return errBusy
	}
	if err := os.Rename(name, f.path); err != nil {
		return fmt.Errorf("%w: %w", errNoReplacement, err) // It may be mounted into a container.
	}
	return nil
}

// overwrite writes into the file itself, which keeps its other names and all its properties. It first
// grows the file by white space, so that a full disk shows before any text has changed.
func (f file) overwrite(data string) error {
	out, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer out.Close()
	if !f.isCurrent() {
		return errBusy
	}
	put := func(text string, at int) error {
		_, err := out.WriteAt([]byte(text+strings.Repeat(" ", max(len(data), len(f.data))-at-len(text))), int64(at))
		return err
	}
	cut := func(text string) error { return errors.Join(out.Truncate(int64(len(text))), out.Sync()) }
	if err := put("", len(f.data)); err != nil {
		return errors.Join(err, cut(f.data))
	}
	if err = put(data, 0); err == nil {
		err = cut(data)
	}
	if err != nil && errors.Join(put(f.data, 0), cut(f.data)) != nil {
		return fmt.Errorf("%w: %w", errTorn, err)
	}
	return err
}
