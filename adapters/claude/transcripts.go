package claude

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// transcripts knows where each session's file is: <config>/projects/<folder>/<id>.jsonl.
// /cd moves it, so it is found by its name. It is safe for concurrent use.
type transcripts struct {
	roots []string

	mu    sync.Mutex
	files map[events.SessionID]transcriptFile
}

type transcriptFile struct {
	path string
	// stamp is the file's when it was last surveyed or observed.
	stamp tail.Stamp
}

func (t *transcripts) open(configDirs []string) {
	t.files = map[events.SessionID]transcriptFile{}
	for _, dir := range configDirs {
		t.roots = append(t.roots, filepath.Join(dir, "projects"))
	}
}

// sessionOfFile returns the session whose transcript has this name, or "".
func sessionOfFile(name string) events.SessionID {
	id, ok := strings.CutSuffix(name, ".jsonl")
	if !ok || !events.SubjectSafe(id) || strings.HasPrefix(id, "agent-") || id == string(events.BusSession) {
		return ""
	}
	return events.SessionID(id)
}

func (t *transcripts) projects() (dirs []string) {
	for _, root := range t.roots {
		list, _ := os.ReadDir(root) // A folder that is missing has no projects.
		for _, item := range list {
			if !item.Type().IsRegular() {
				dirs = append(dirs, filepath.Join(root, item.Name()))
			}
		}
	}
	return dirs
}

// transcriptsIn returns those of one project.
func transcriptsIn(dir string) (files []transcriptFile) {
	list, _ := os.ReadDir(dir) // It may have just been moved.
	for _, item := range list {
		if sessionOfFile(item.Name()) != "" && !item.IsDir() {
			path := dir + string(filepath.Separator) + item.Name()
			files = append(files, transcriptFile{path, tail.StampOf(path)})
		}
	}
	return files
}

// survey returns the sessions whose file is new, changed or gone.
func (t *transcripts) survey() (changed []events.SessionID) {
	dirs := t.projects()
	lists := make([][]transcriptFile, len(dirs))
	var listing errgroup.Group
	listing.SetLimit(runtime.GOMAXPROCS(0))
	for i, dir := range dirs {
		listing.Go(func() error {
			lists[i] = transcriptsIn(dir)
			return nil
		})
	}
	_ = listing.Wait() // None fails.
	found := map[events.SessionID]transcriptFile{}
	for _, file := range slices.Concat(lists...) {
		// Where a session was copied to another folder, the copy that grows counts.
		if id := sessionOfFile(filepath.Base(file.path)); file.stamp.Modified > found[id].stamp.Modified {
			found[id] = file
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, file := range found {
		if t.files[id] != file {
			changed = append(changed, id)
		}
	}
	for id := range t.files {
		if _, still := found[id]; !still {
			changed = append(changed, id)
		}
	}
	t.files = found
	return changed
}

// hasChanged reports whether a session's file is not as it was last seen, or was never found.
func (t *transcripts) hasChanged(id events.SessionID) bool {
	t.mu.Lock()
	file, known := t.files[id]
	t.mu.Unlock()
	return !known || tail.StampOf(file.path) != file.stamp
}

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)

// projectDir is where a session that starts in cwd puts its file.
func projectDir(configDir, cwd string) string {
	return filepath.Join(configDir, "projects", notAlphanumeric.ReplaceAllString(cwd, "-"))
}

// locate returns a session's file, or the zero value. last is where it was before.
func (t *transcripts) locate(id events.SessionID, last string) transcriptFile {
	t.mu.Lock()
	known := t.files[id].path
	t.mu.Unlock()
	var file transcriptFile
	try := func(path string) bool {
		file = transcriptFile{path, tail.StampOf(path)}
		return file.stamp.Exists()
	}
	found := known != "" && try(known) || t.covers(last) && try(last) ||
		slices.ContainsFunc(t.projects(), func(dir string) bool { return try(filepath.Join(dir, string(id)+".jsonl")) })
	t.mu.Lock()
	defer t.mu.Unlock()
	if !found {
		delete(t.files, id)
		return transcriptFile{}
	}
	t.files[id] = file
	return file
}

// covers reports whether path is in a folder that is looked at, and is there.
func (t *transcripts) covers(path string) bool {
	root := filepath.Dir(filepath.Dir(path))
	return slices.Contains(t.roots, root) && tail.StampOf(root).Exists()
}
