package taskgit

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/events"
)

// version is a file as git records it. It is zero for a file that is absent.
type version struct{ mode, object string }

const submoduleMode = "160000"

// change is a file that differs between two commits.
type change struct {
	file     string
	from, to version
}

// indexed is a file of an index.
type indexed struct {
	version
	// unwatched means that `git status` has been told to pass over it.
	unwatched bool
}

// maxNamed is how many bytes of files' names go on git's command line, on any system.
const maxNamed = 16 << 10

// overwritten returns the user's files in a checkout that a fast-forward would change: edited, staged, untracked or ignored.
// Git has no dry run for this that leaves the index's lock alone.
func (j *job) overwritten(dir string, onto, commit events.Commit) (files []string, err error) {
	changes, err := j.changes(onto, commit)
	if len(changes) == 0 || err != nil {
		return nil, err
	}
	var named []string
	leaving := map[string][]string{}
	for _, c := range changes {
		if named = append(named, c.file); c.to == (version{}) {
			leaving[strings.ToLower(c.file)] = append(leaving[strings.ToLower(c.file)], c.file)
		}
	}
	if len(strings.Join(named, " ")) > maxNamed {
		named = nil
	}
	index, err := j.index(dir, named...)
	if err != nil {
		return nil, err
	}
	status, err := j.askList(dir, append([]string{"--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all", "--"}, named...)...)
	edited := map[string]bool{}
	for _, entry := range status {
		edited[entry[3:]] = entry[1] != ' '
	}
	for _, c := range changes {
		now, tracked := index[c.file]
		switch {
		case tracked && now.version == c.to: // Git leaves it as it is.
		case tracked && (now.version != c.from || edited[c.file] || j.editedUnwatched(dir, c.file, now)):
			files = append(files, c.file)
		case tracked:
		case c.from != version{} && c.to != version{}:
			files = append(files, c.file)
		default:
			if file := occupant(dir, c, leaving); file != "" {
				files = append(files, file)
			}
		}
	}
	return slices.Compact(files), err
}

func (j *job) changes(onto, commit events.Commit) (changes []change, err error) {
	out, err := j.askList(j.Repo, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", string(onto), string(commit), "--")
	versionOf := func(mode, object string) version {
		if mode == "000000" {
			return version{}
		}
		return version{mode, object}
	}
	for ; len(out) >= 2; out = out[2:] {
		if f := strings.Fields(out[0][1:]); len(f) == 5 { // ":MODE MODE OBJECT OBJECT STATUS"
			changes = append(changes, change{out[1], versionOf(f[0], f[2]), versionOf(f[1], f[3])})
		}
	}
	return changes, err
}

// index returns some files of a worktree's index, or all if none is named.
func (j *job) index(dir string, files ...string) (map[string]indexed, error) {
	entries, err := j.askList(dir, append([]string{"--literal-pathspecs", "ls-files", "-v", "--stage", "-z", "--"}, files...)...)
	index := make(map[string]indexed, len(entries))
	for _, entry := range entries {
		about, file, _ := strings.Cut(entry, "\t")
		if f := strings.Fields(about); len(f) == 4 { // "TAG MODE OBJECT STAGE"
			index[file] = indexed{version{f[1], f[2]}, f[0] != "H"}
		}
	}
	return index, err
}

// editedUnwatched reports whether a file has an edit that `git status` does not show.
func (j *job) editedUnwatched(dir, file string, now indexed) bool {
	if !now.unwatched {
		return false
	}
	if info, err := os.Lstat(filepath.Join(dir, file)); err != nil || !info.Mode().IsRegular() {
		return false
	}
	object, _ := j.ask(dir, "hash-object", "--", file) // One that cannot be read counts as edited.
	return object != now.object
}

// occupant returns a file that lies where an untracked path is to change: at it, below it, or in the place of one of
// its folders. leaving has the files that the merge deletes, by their names in lower case, since a disk may ignore case.
func occupant(dir string, c change, leaving map[string][]string) (found string) {
	stays := func(file string, info fs.FileInfo) bool {
		return c.to == version{} || !slices.ContainsFunc(leaving[strings.ToLower(file)], func(other string) bool {
			otherInfo, err := os.Lstat(filepath.Join(dir, other))
			return err == nil && os.SameFile(info, otherInfo)
		})
	}
	at := ""
	for name := range strings.SplitSeq(c.file, "/") {
		at = path.Join(at, name)
		info, err := os.Lstat(filepath.Join(dir, at))
		if err == nil && info.IsDir() {
			continue
		} else if err == nil && stays(at, info) && (at == c.file || c.to != version{}) {
			return at
		}
		return ""
	}
	if c.to == (version{}) || c.to.mode == submoduleMode {
		return ""
	}
	_ = fs.WalkDir(os.DirFS(dir), c.file, func(file string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(filepath.Join(dir, file)); err == nil && !info.IsDir() && stays(file, info) {
			found = file
			return fs.SkipAll
		}
		return nil
	})
	return found
}
