package runs

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/ccbus/ccbus/adapters/family"
	"github.com/ccbus/ccbus/config/paths"
)

// folder is the path of a run's folder. It is also the name of the run's family, and its supervisor's last argument.
type folder string

// The files of a run. Those with content have JSON, which a later version of ccbus must be able to read.
const (
	// claimFile is made once, by the supervisor that runs it or by a daemon that keeps it from starting. It has the
	// Terminal. It lies beside the folder, so that a run whose folder is deleted does not start again.
	claimFile = ".claim"
	// lockFile is held by the supervisor, which shows that one to a daemon in another pid namespace.
	lockFile = "lock"
	// hostedFile has the adapters.Hosted of a worker, and failureFile the End that its adapter's error means.
	hostedFile  = "hosted"
	failureFile = "failure"
	// stopFile says that ccbus wants the run to end.
	stopFile = "stop"
	// reserveFile keeps room for the verdict while the run fills the disk.
	reserveFile = "reserve"
	// verdictFile has the End. It is written only when no other process of the run is left.
	verdictFile = "verdict"
)

func (f folder) family() family.Family { return family.Family(f) }

func (f folder) file(name string) string {
	if name == claimFile {
		return string(f) + name
	}
	return filepath.Join(string(f), name)
}

func (f folder) make() error { return os.MkdirAll(string(f), 0o700) }

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// lacks reports whether a file is known not to be there.
func (f folder) lacks(name string) bool {
	_, err := os.Lstat(f.file(name))
	return absent(err)
}

func (f folder) has(name string) bool {
	_, err := os.Lstat(f.file(name))
	return err == nil
}

// claim succeeds once for each folder, and is on the disk when it returns. A later call gives fs.ErrExist.
func (f folder) claim(in Terminal) error {
	file, err := os.OpenFile(f.file(claimFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(in), file.Sync(), file.Close(), syncFolder(filepath.Dir(string(f))))
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // A file's flush includes its name.
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// write puts a file there whole. If the folder has been deleted, it makes that again, with its claim.
func (f folder) write(name string, value any) error {
	data, err := json.Marshal(value)
	if err = errors.Join(err, f.make()); err != nil {
		return err
	}
	_ = f.claim(Terminal{}) // As a rule it is there. If it cannot be made, neither can the file.
	return paths.WritePrivate(f.file(name), data)
}

// read gives no error for a file that is missing, damaged or forbidden, since another try would fare no better.
func (f folder) read(name string, into any) (found bool, err error) {
	data, err := os.ReadFile(f.file(name))
	if absent(err) || errors.Is(err, fs.ErrPermission) {
		return false, nil
	}
	return err == nil && json.Unmarshal(data, into) == nil, err
}
