package daemon

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/ccbus/ccbus/config/paths"
)

// ErrRunning is the error of a daemon that finds another on its store.
var ErrRunning = errors.New("a daemon is already running")

// errDisplaced ends a daemon whose state folder was deleted, and then taken by another daemon.
var errDisplaced = errors.New("another daemon has taken the state folder since it was deleted")

const (
	// lockPatience allows for a client that holds the lock for an instant, to see whether it is free.
	lockPatience = time.Second
	// returnPatience is how long a daemon whose state folder was deleted is given to make it again.
	returnPatience = 20 * time.Second
)

// home is a running daemon's hold on its state folder. If the folder or a file by which clients
// find the daemon is deleted, the daemon puts that back.
type home struct {
	paths paths.Paths
	// token is a second lock, in the folder for temporary files. It outlasts the state folder, and so keeps
	// a daemon that knows nothing from starting there while this one still has the messages in memory.
	token *flock.Flock

	mu   sync.Mutex
	lock *flock.Flock
	// locked is the file that lock holds.
	locked fs.FileInfo
	// key and endpoint are the content of those files, once the daemon serves.
	key, endpoint []byte
	// restoreMembership is set once the daemon has a service.
	restoreMembership func() error
}

// claim takes the locks that the system lets go of however the process ends.
func claim(ctx context.Context, p paths.Paths) (*home, error) {
	h := &home{paths: p, token: flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("ccbus-%d-%.8x.lock", os.Getuid(), sha256.Sum256([]byte(p.State)))))}
	for deadline := time.Now().Add(returnPatience); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		// A daemon works without the token, as where no temporary file can be made.
		if taken, err := h.token.TryLock(); taken || err != nil || paths.Locked(p.Lock()) {
			break
		}
	}
	if err := h.takeLock(ctx); err != nil {
		_ = h.token.Close()
		return nil, err
	}
	// A daemon that has just stopped had the token until then.
	_, _ = h.token.TryLock()
	return h, nil
}

func (h *home) takeLock(ctx context.Context) error {
	if err := h.paths.Ensure(); err != nil {
		return err
	}
	patience, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock := flock.New(h.paths.Lock())
	_, err := lock.TryLockContext(patience, 2*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w on %s", ErrRunning, h.paths.State)
	}
	if err == nil {
		h.locked, err = lock.Stat()
	}
	if err != nil {
		return fmt.Errorf("lock %s: %w", h.paths.Lock(), errors.Join(err, lock.Close()))
	}
	if h.lock != nil {
		_ = h.lock.Close()
	}
	h.lock = lock
	return nil
}

// keepMembership has hold put back the membership, without which a message for another machine would not go on after a restart.
func (h *home) keepMembership(restore func() error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.restoreMembership = restore
}

// hold takes the lock again if its file has been deleted or replaced.
func (h *home) hold() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	now, err := os.Stat(h.paths.Lock())
	if err != nil || !os.SameFile(now, h.locked) {
		err = h.takeLock(context.Background())
	}
	if errors.Is(err, ErrRunning) {
		return errDisplaced
	}
	if err == nil && h.restoreMembership != nil {
		_ = h.restoreMembership() // The keeper tries again, and logs a failure.
	}
	return err
}

// keep writes the endpoint's file, and has restore put back that and the key from now on.
func (h *home) keep(key, endpoint []byte) error {
	h.mu.Lock()
	if h.endpoint = endpoint; h.key == nil {
		h.key = key
	}
	h.mu.Unlock()
	return h.restore()
}

// restore writes the files that a client needs, if they are not as they should be.
func (h *home) restore() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	put := func(path string, content []byte) error {
		if now, _ := os.ReadFile(path); content == nil || bytes.Equal(now, content) {
			return nil
		}
		return paths.WritePrivate(path, content)
	}
	return errors.Join(put(h.paths.UserKey(), h.key), put(h.paths.Endpoint(), h.endpoint))
}

func (h *home) release() {
	if h.token.Locked() {
		_ = os.Remove(h.token.Path())
	}
	_ = h.token.Close()
	_ = h.lock.Close()
}
