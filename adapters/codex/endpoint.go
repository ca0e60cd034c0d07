package codex

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// workersDir is the folder, in a config folder, that has the socket and the endpoint of each worker's app server.
const workersDir = "ccbus-workers"

// endpoint tells the daemon which app server has a worker's thread. It holds for as long as that process lives.
type endpoint struct {
	Server proc.ID `json:"server"`
	// Socket is the path that the server was told to listen on. Codex puts a link there.
	Socket string `json:"socket"`
}

func endpointPath(home string, id events.SessionID) string {
	return filepath.Join(home, workersDir, string(id)+".json")
}

func readEndpoint(path string) (e endpoint, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	return e, err
}

// endpointsLock keeps one worker from pruning an endpoint that another has just replaced.
func endpointsLock(home string) *flock.Flock {
	return flock.New(filepath.Join(home, workersDir, ".lock"))
}

// publish writes a thread's endpoint in one step.
func (e endpoint) publish(home string, id events.SessionID) error {
	lock, draft := endpointsLock(home), filepath.Join(home, workersDir, ".new")
	defer lock.Close()
	data, err := json.Marshal(e, lenient)
	if err = cmp.Or(err, lock.Lock()); err == nil {
		err = os.WriteFile(draft, data, 0o600)
	}
	if err == nil {
		err = os.Rename(draft, endpointPath(home, id))
	}
	if err != nil {
		return fmt.Errorf("record the worker's socket: %w", err)
	}
	return nil
}

// removeSocket removes what a server leaves of its socket if it is killed. A file that stays does no harm.
func removeSocket(link string) {
	if socket, err := os.Readlink(link); err == nil {
		_, _ = os.Remove(socket), os.Remove(socket+".lock")
	}
	_ = os.Remove(link)
}

// pruneEndpoints removes the endpoints whose servers have ended.
func pruneEndpoints(home string) {
	lock := endpointsLock(home)
	defer lock.Close()
	if lock.Lock() != nil {
		return // There is no such folder yet, or the next worker tries again.
	}
	entries, _ := os.ReadDir(filepath.Join(home, workersDir))
	for _, entry := range entries {
		path := filepath.Join(home, workersDir, entry.Name())
		if filepath.Ext(path) != ".json" {
			continue
		}
		if e, err := readEndpoint(path); err == nil && proc.Check(e.Server).State == proc.Ended {
			removeSocket(e.Socket)
			_ = os.Remove(path)
		}
	}
}

// socketOf returns the socket of the app server that holds a thread's lock: a worker's own, or else Codex's daemon. It returns
// "" if the holder is known to be a client that runs the thread itself. ccbus then stays away from the daemon: if it
// were the daemon's first client, the user's later threads would carry its name.
func (h *home) socketOf(look *tail.Look, id events.SessionID, w writerLock) string {
	e, err := readEndpoint(endpointPath(h.dir, id))
	if look.NoteShortage(err); err == nil {
		server := proc.Check(e.Server)
		if look.NoteShortage(server.Err); server.State == proc.Alive {
			return e.Socket
		}
	}
	socket := filepath.Join(h.dir, "app-server-control", "app-server-control.sock")
	if _, err := os.Stat(socket); err != nil {
		return ""
	}
	var daemon struct {
		PID int `json:"pid"`
	}
	data, err := os.ReadFile(filepath.Join(h.dir, "app-server-daemon", "daemon.pid"))
	if look.NoteShortage(err); err == nil && json.Unmarshal(data, &daemon, lenient) == nil && w.PID != 0 && w.PID != daemon.PID {
		return ""
	}
	return socket
}
