package family

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/ccbus/ccbus/adapters/proc"
)

// job opens the family's Job object, or makes an empty one. The name is global, so that it holds in another logon session.
func (f Family) job() (windows.Handle, error) {
	return windows.CreateJobObject(nil, windows.StringToUTF16Ptr(fmt.Sprintf(`Global\ccbus-%x`, sha256.Sum256([]byte(f)))))
}

// Found makes this process the first of the family. The system ends the others if it dies.
func (f Family) Found() error {
	job, err := f.job() // It stays open for as long as this process lives.
	if err != nil {
		return err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	return errors.Join(err, windows.AssignProcessToJobObject(job, windows.CurrentProcess()))
}

// Variables are what the environment of this process's children must have.
func (Family) Variables() []string { return nil }

// Free keeps a detached command out of any family. To ask that of a job that does not allow it would fail the start.
func Free(cmd *exec.Cmd) {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	err := windows.QueryInformationJobObject(0, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)), nil)
	if err == nil && limits.BasicLimitInformation.LimitFlags&windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK != 0 {
		cmd.SysProcAttr.CreationFlags |= windows.CREATE_BREAKAWAY_FROM_JOB
	}
}

func (f Family) processes() (ids []proc.ID, err error) {
	job, err := f.job()
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(job) //nolint:errcheck // nothing was written through it

	// It is a JOBOBJECT_BASIC_PROCESS_ID_LIST.
	list := new(struct {
		assigned, listed uint32
		pids             [1 << 15]uintptr
	})
	if err := windows.QueryInformationJobObject(job, windows.JobObjectBasicProcessIdList, uintptr(unsafe.Pointer(list)), uint32(unsafe.Sizeof(*list)), nil); err != nil {
		return nil, err
	}
	for _, pid := range list.pids[:list.listed] {
		// A process that has ended since may have left a child, so the caller must ask again.
		id, err := proc.Identify(int(pid))
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}
