package taskgit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

// Survey asks git about the places where tasks are to start. It asks once about each folder and each repository.
type Survey struct {
	runner
	folders      map[string]folder
	repositories map[string]*repository
}

// folder is what git says of a folder: its repository or why it has none, and the branch that is checked out there.
type folder struct {
	*repository
	fault  error
	branch string
}

type repository struct {
	main string
	// refs has the full name of each branch, local or remote, with the ref that it stands for if it is symbolic.
	refs map[string]string
	// below has a branch for each folder of branches.
	below   map[string]string
	remotes []string
	urls    map[string]remoteOf
}

// NewSurvey returns a Survey for one request.
func NewSurvey(ctx context.Context, env adapters.Environment) *Survey {
	return &Survey{runner{ctx: ctx, env: env}, map[string]folder{}, map[string]*repository{}}
}

// Ground returns the ground of a task whose Repo is the full path dir.
func (s *Survey) Ground(dir string, task bus.TaskSpec) projections.Ground {
	f, known := s.folders[dir]
	if !known {
		if f.repository, f.fault = s.repositoryOf(dir); f.fault == nil {
			f.branch, f.fault = s.find(dir, "symbolic-ref", "--quiet", "HEAD")
		}
		s.folders[dir] = f
	}
	if f.fault != nil {
		return projections.Ground{NoRepo: f.fault.Error()}
	}
	ground := projections.Ground{Repo: f.main, Base: task.Base, Taken: f.taken(projections.TaskBranch(task.Name))}
	if task.Base == "" {
		ground.Base = strings.TrimPrefix(f.branch, branches)
	}
	alias, local := f.refs[branches+ground.Base]
	remoteAlias, remote := f.refs["refs/remotes/"+task.Push+"/"+ground.Base]
	switch {
	case strings.HasPrefix(alias, branches):
		ground.NoBase = fmt.Sprintf("%s is only another name for the branch %s; name that as the base", ground.Base, strings.TrimPrefix(alias, branches))
	case ground.Base == "":
		ground.NoBase = fmt.Sprintf("no branch is checked out in %s, whose HEAD is detached; name a base", dir)
	case local, remote && remoteAlias == "":
	case branches+ground.Base == f.branch:
		ground.NoBase = fmt.Sprintf("the branch %s is unborn: it has no commit yet", ground.Base)
	default:
		ground.NoBase = fmt.Sprintf("%s has no branch %q", f.main, ground.Base)
	}
	if task.Push != "" && !slices.Contains(f.remotes, task.Push) {
		// What was given may be a URL with a password.
		name := lastWords{kept: []byte(task.Push)}
		ground.NoRemote = fmt.Sprintf("%s has no remote %q; `git remote` lists its remotes", f.main, name.text(adapters.Environment{}))
	} else if task.Push != "" {
		remote := s.url(f.repository, task.Push)
		ground.URL, ground.NoURL = remote.url, remote.fault
	}
	if len(task.On) > 0 && task.Push != "" {
		// Its owner asks the remote for the base. Its branch must be free here all the same, since it may be given to this machine.
		if task.Base != "" {
			ground.NoBase = ""
		}
		if err := projections.CheckRemote(ground.URL, ground.Base); err != nil && ground.URL != "" && ground.NoBase == "" {
			ground.NoBase = err.Error()
		}
	}
	return ground
}

// taken returns a branch that keeps another from being made: itself, one of its folders, or one below it.
func (r *repository) taken(branch string) string {
	top, _, _ := strings.Cut(branch, "/")
	for _, name := range []string{branch, top} {
		if _, found := r.refs[branches+name]; found {
			return name
		}
	}
	return strings.TrimPrefix(r.below[branches+branch], branches)
}

func (s *Survey) repositoryOf(dir string) (*repository, error) {
	if info, err := os.Stat(dir); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("the folder %s does not exist", dir)
	} else if err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", dir)
	}
	main, err := s.mainFolder(dir)
	if exitCode(err) > 0 {
		return nil, fmt.Errorf("%s is not in a git repository that can be used: %w", dir, err)
	} else if err != nil {
		return nil, err
	}
	if known := s.repositories[main]; known != nil {
		return known, nil
	}
	refs, err := s.ask(main, "for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes")
	if err != nil {
		return nil, err
	}
	remotes, err := s.ask(main, "remote")
	if err != nil {
		return nil, err
	}
	r := &repository{main: main, refs: map[string]string{}, below: map[string]string{}, remotes: lines(remotes), urls: map[string]remoteOf{}}
	for _, line := range lines(refs) {
		name, target, _ := strings.Cut(line, " ")
		r.refs[name] = target
		for i, c := range name {
			if c == '/' {
				r.below[name[:i]] = name
			}
		}
	}
	s.repositories[main] = r
	return r, nil
}

// mainFolder returns the main checkout of dir's repository, or git's own folder if there is none.
func (s *Survey) mainFolder(dir string) (string, error) {
	out, err := s.ask(dir, "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir")
	if err != nil {
		return "", err
	}
	if strings.Count(out, "\n") != 1 {
		return "", errors.New("tasks need git 2.33 or later, and a repository whose path has no line end")
	}
	own, common, _ := strings.Cut(out, "\n")
	if filepath.Base(common) == ".git" {
		return filepath.EvalSymlinks(filepath.Dir(common))
	}
	// A submodule's folder names its checkout. Another that lies apart is known only from within the checkout.
	if own != common {
		dir = common
	}
	if top, err := s.ask(dir, "rev-parse", "--show-toplevel"); err == nil {
		return filepath.EvalSymlinks(top)
	}
	return filepath.EvalSymlinks(common)
}

// Foresee says what is sure to keep git from committing in a repository.
func (s *Survey) Foresee(repo string) []string {
	if err := s.noIdentity(repo); err != nil {
		return []string{fmt.Sprintf("In %s, %v.", repo, err)}
	}
	return nil
}
