package claude

import (
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// transcripts knows where each session's files are: <config>/projects/<folder>/<id>.jsonl.
// /cd moves a transcript, and people and their tools copy them, so a session may have several.
// It is safe for concurrent use.
type transcripts struct {
	roots []string
	// endings holds the ending of each file that has been asked about, by path.
	endings driver.Table[string, ending]
	// parents holds the session of each subagent's transcript that lies beside the sessions' own, by path.
	parents driver.Table[string, events.SessionID]
	// files holds each session's transcripts, sorted by path. A list is replaced, never changed.
	files driver.Table[events.SessionID, []transcriptFile]
}

type transcriptFile struct {
	path    string
	session events.SessionID
	// stamp is the stamp that the file had when it was last surveyed or observed.
	stamp tail.Stamp
}

func (t *transcripts) projects(look *tail.Look) (dirs []string) {
	for _, root := range t.roots {
		for _, item := range look.List(root) {
			if !item.Type().IsRegular() {
				dirs = append(dirs, filepath.Join(root, item.Name()))
			}
		}
	}
	return dirs
}

// in returns the transcripts of one project.
func (t *transcripts) in(look *tail.Look, dir string) (files []transcriptFile) {
	for _, item := range look.List(dir) {
		if item.IsDir() {
			continue
		}
		path := dir + string(filepath.Separator) + item.Name()
		if id := t.sessionOf(look, path); id != "" {
			files = append(files, transcriptFile{path, id, look.Stamp(path)})
		}
	}
	return files
}

// survey returns the sessions that have a file which is new, changed or gone.
func (t *transcripts) survey(look *tail.Look) []events.SessionID {
	dirs := t.projects(look)
	lists := make([][]transcriptFile, len(dirs))
	var listing errgroup.Group
	listing.SetLimit(runtime.GOMAXPROCS(0))
	for i, dir := range dirs {
		listing.Go(func() error {
			lists[i] = t.in(look, dir)
			return nil
		})
	}
	_ = listing.Wait() // No listing returns an error.
	found := map[events.SessionID][]transcriptFile{}
	for _, file := range slices.Concat(lists...) {
		if file.stamp.Exists() {
			found[file.session] = append(found[file.session], file)
		}
	}
	for _, files := range found {
		slices.SortFunc(files, byPath)
	}
	return t.files.Replace(found, slices.Equal)
}

func byPath(a, b transcriptFile) int { return strings.Compare(a.path, b.path) }

func hasPath(files []transcriptFile, path string) bool {
	return slices.ContainsFunc(files, func(f transcriptFile) bool { return f.path == path })
}

// hasChanged reports whether a session's files are not as they were last seen, or none was ever found.
func (t *transcripts) hasChanged(id events.SessionID) bool {
	files := t.files.Get(id)
	return len(files) == 0 || slices.ContainsFunc(files, func(f transcriptFile) bool { return tail.StampOf(f.path) != f.stamp })
}

// notice adds the file of a file event to its session's list, and returns that session, or "".
func (t *transcripts) notice(path string) events.SessionID {
	id := t.sessionOf(new(tail.Look), path) // The next survey reports a failure.
	t.files.Compute(id, func(files *[]transcriptFile) bool {
		// A session with no known file needs no note, since every project is searched for it.
		if len(*files) > 0 && !hasPath(*files, path) {
			*files = append(slices.Clip(*files), transcriptFile{path: path, session: id})
		}
		return len(*files) > 0
	})
	return id
}

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)

// projectDir is where a session that starts in cwd puts its file.
func projectDir(configDir, cwd string) string {
	return filepath.Join(configDir, "projects", notAlphanumeric.ReplaceAllString(cwd, "-"))
}

// all returns a session's files as they are now. last is the file that was read before. It looks in every
// project if search is set, if no file is known, or if one has gone. What it cannot read of the known files goes to
// look. What it cannot read in the search goes to elsewhere, since a project that is closed to ccbus need not be this session's.
func (t *transcripts) all(look, elsewhere *tail.Look, id events.SessionID, last string, search bool) (files []transcriptFile) {
	add := func(look *tail.Look, path string) (exists bool) {
		file := transcriptFile{path, id, look.Stamp(path)}
		if file.stamp.Exists() && !hasPath(files, path) {
			files = append(files, file)
		}
		return file.stamp.Exists()
	}
	for _, file := range t.files.Get(id) {
		search = !add(look, file.path) || search
	}
	if t.inRoots(last) && !hasPath(files, last) && t.sessionOf(look, last) == id {
		add(look, last)
	}
	if search || len(t.files.Get(id)) == 0 {
		for _, dir := range t.projects(elsewhere) {
			if path := filepath.Join(dir, fileName(id)); t.sessionOf(elsewhere, path) == id {
				add(elsewhere, path)
			}
		}
	}
	look.NoteShortage(elsewhere.Failures()...)
	slices.SortFunc(files, byPath)
	return files
}

// locate returns the latest of a session's files, or the zero value. last is the file that was read before.
func (t *transcripts) locate(look *tail.Look, id events.SessionID, last string) transcriptFile {
	return t.choose(look, id, t.all(look, new(tail.Look), id, last, false), last, nil)
}

// inRoots reports whether path is below one of the roots.
func (t *transcripts) inRoots(path string) bool { return slices.Contains(t.roots, rootOf(path)) }

func rootOf(path string) string { return filepath.Dir(filepath.Dir(path)) }

// covers reports whether path is below one of the roots, and that root exists.
func (t *transcripts) covers(path string) bool {
	return t.inRoots(path) && tail.StampOf(rootOf(path)).Exists()
}
