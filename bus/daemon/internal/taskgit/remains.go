package taskgit

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/events"
)

// remains is what a killed git has left of a move of the base. Git goes on from there once the litter is deleted, since it
// minds no file that is missing. A kill at any point of that leaves remains again.
type remains struct {
	forward
	// litter has the paths of its locks, and of files and folders with nothing that git lacks.
	litter []string
	// unwritten has the files that are new in the index but not on the disk. A merge would pass over them.
	unwritten []string
}

// remainsOf returns what is left of a move that was cut. It returns nil if there was none, or if anything of the user's is among it.
func (j *job) remainsOf(onto, commit events.Commit, dir string, locks []string) (*remains, error) {
	left := &remains{forward: j.onRecord()}
	if left.onto != onto || left.dir != dir {
		return nil, nil
	}
	// A task that has had to wait is merged anew, which gives another commit with the same files.
	if differing, err := j.changes(left.commit, commit); len(differing) > 0 || err != nil {
		return nil, nil //nolint:nilerr // A commit that git has pruned proves nothing.
	}
	j.lingering(locks...)
	left.litter = slices.DeleteFunc(slices.Clone(locks), func(lock string) bool { return !exists(lock) })
	for _, lock := range left.litter {
		// Git holds the index's lock alone, and writes into the branch's lock where the branch is to go.
		if !left.isDated(lock) || filepath.Base(lock) == "index.lock" && len(left.litter) > 1 ||
			lock == locks[0] && !strings.HasPrefix(string(left.commit), read(lock, "")) {
			return nil, nil
		}
	}
	if left.commit = commit; dir == "" {
		return left, nil
	}
	return j.withFiles(left)
}

// withFiles adds the checkout's files to remains, or returns nil.
func (j *job) withFiles(left *remains) (*remains, error) {
	dir, onto, commit := left.dir, left.onto, left.commit
	changes, err1 := j.changes(onto, commit)
	index, err2 := j.index(dir)
	inTheWay, err3 := j.overwritten(dir, onto, commit)
	staged, err4 := j.askList(dir, "diff-index", "--cached", "--name-only", "-z", "--no-renames", string(onto), "--")
	edited, err5 := j.askList(dir, "ls-files", "--modified", "-z")
	if err := cmp.Or(err1, err2, err3, err4, err5); err != nil {
		return nil, err
	}
	unexplained, suspect := setOf(inTheWay, staged), setOf(inTheWay, edited)
	// Git lists a folder's files after a file of the same name, so they are explained after they are found.
	for _, c := range changes {
		now := index[c.file].version
		if now != c.from && now != c.to {
			return nil, nil
		}
		if delete(unexplained, c.file); !suspect[c.file] || c.to.mode == submoduleMode && now == c.to {
			continue
		}
		switch info := lstatWithin(dir, c.file); {
		case info == nil:
		case info.IsDir() && c.to == version{} && now == c.from: // The file has given way to a folder.
			_ = fs.WalkDir(os.DirFS(dir), c.file, func(file string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					left.litter = append(left.litter, filepath.Join(dir, file))
				} else {
					unexplained[file] = true
				}
				return nil
			})
		case j.isLitter(left.forward, c, info):
			left.litter = append(left.litter, filepath.Join(dir, c.file))
		default:
			return nil, nil
		}
		if now == c.to && now != (version{}) {
			left.unwritten = append(left.unwritten, c.file)
		}
	}
	if len(unexplained) > 0 {
		return nil, nil
	}
	return left, nil
}

func (f forward) isDated(lock string) bool {
	info, err := os.Lstat(lock)
	return err == nil && f.dates(info)
}

// isLitter reports whether a file is as one of the two commits has it, or as a cut write of the new one leaves it.
func (j *job) isLitter(f forward, c change, info fs.FileInfo) bool {
	at, mode := filepath.Join(f.dir, c.file), "100644"
	var content []byte
	var err error
	switch {
	case info.Mode().Type() == fs.ModeSymlink:
		var target string
		target, err = os.Readlink(at)
		content, mode = []byte(target), "120000"
	case !info.Mode().IsRegular():
		return false
	case info.Mode()&0o100 != 0:
		mode = "100755"
		fallthrough
	default:
		content, err = os.ReadFile(at)
	}
	matches := func(commit events.Commit, v version, mayBeCut bool) bool {
		var whole bytes.Buffer
		return v.mode == mode && j.run(f.dir, &whole, []string{"cat-file", "--filters", string(commit) + ":" + c.file}) == nil &&
			bytes.HasPrefix(whole.Bytes(), content) && (mayBeCut || whole.Len() == len(content))
	}
	return err == nil && (matches(f.commit, c.to, f.dates(info)) || matches(f.onto, c.from, false))
}

// lstatWithin returns nil if a file is missing, or lies beyond a link.
func lstatWithin(dir, file string) fs.FileInfo {
	if folder := path.Dir(file); folder != "." {
		if info := lstatWithin(dir, folder); info == nil || !info.IsDir() {
			return nil
		}
	}
	info, _ := os.Lstat(filepath.Join(dir, file))
	return info
}

func setOf(lists ...[]string) map[string]bool {
	set := map[string]bool{}
	for _, item := range slices.Concat(lists...) {
		set[item] = true
	}
	return set
}

// finish moves the base from where a killed git has left off.
func (j *job) finish(left *remains) error {
	for _, litter := range slices.Backward(left.litter) { // A folder comes before its files.
		if err := os.Remove(litter); err != nil {
			return err
		}
	}
	return j.recorded(left.forward, func() error {
		for _, file := range left.unwritten {
			if err := j.do(left.dir, "checkout-index", "--", file); err != nil {
				return err
			}
		}
		return j.move(left.forward)
	})
}

// dropRecord ends a move on record once the base has left its start. Git lets go of HEAD only after the branch has moved.
func (j *job) dropRecord(tip events.Commit) {
	if f := j.onRecord(); f.commit == tip && f.dir != "" {
		own, _ := git.Folders(f.dir)
		if lock := filepath.Join(own, "HEAD.lock"); own != "" && j.lingering(lock) != "" && f.isDated(lock) {
			_ = os.Remove(lock) // If it stays, the next landing names it.
		}
	}
	_ = os.Remove(j.record())
}
