package proc

import (
	"errors"

	"golang.org/x/sys/windows"
)

// lockHolder relies on Windows's locks being mandatory: reading a range that is
// locked exclusively fails, even past the end of the file.
func lockHolder(path string) (Lock, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return Lock{}, err
	}
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	handle, err := windows.CreateFile(name, windows.GENERIC_READ, share, nil, windows.OPEN_EXISTING, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if err == nil {
		var n uint32
		err = errors.Join(windows.ReadFile(handle, make([]byte, 1), &n, nil), windows.CloseHandle(handle))
	}
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) || errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return Lock{Held: true}, nil
	}
	return Lock{}, lockFileError(err)
}
