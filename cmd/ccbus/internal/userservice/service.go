// Package userservice has the user's own service manager keep the daemon running: systemd, launchd
// or Windows's Task Scheduler. None of it needs root.
//
// It does not use kardianos/service. That library needs an administrator on Windows, and escapes
// neither a unit's variables nor its % and $. Its units lack KillMode and its property lists
// AbandonProcessGroup, so a restart would end the sessions that the daemon has woken.
package userservice

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/launch"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
)

// signature is in a comment of each file for a manager. A file without it is the user's own.
const signature = "Written by `ccbus service install`, which replaces any change."

// Service is the service of one state folder, installed or not. It is kept in [paths.Paths.Service].
type Service struct {
	Name string `json:"name"`
	// File is the manager's file for it.
	File string `json:"file"`
	// Program is ccbus, by a path that outlives an upgrade, and Env is the variables that it is given.
	Program string            `json:"program"`
	Env     map[string]string `json:"env"`
	// RuntimeDir is where systemd listens. A client may run ccbus without the variable that says so.
	RuntimeDir string `json:"runtimeDir"`

	paths   paths.Paths
	manager manager
}

// New returns the service as this process would install it.
func New(p paths.Paths) (*Service, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	s := &Service{Name: nameFor(p, home), Env: launch.ForService(p), RuntimeDir: os.Getenv(runtimeVariable), paths: p, manager: managerOf(runtime.GOOS)}
	s.File = s.manager.file(s, home)
	s.Program, err = launch.LastingPath()
	return s, err
}

// nameFor gives each state folder a service of its own.
func nameFor(p paths.Paths, home string) string {
	// On Windows all users' tasks are in one list, so the name always has the digest.
	usual := map[string]string{"linux": ".local/state/ccbus", "darwin": "Library/Application Support/ccbus"}
	if below, ok := usual[runtime.GOOS]; ok && p.State == filepath.Join(home, below) {
		return "ccbus"
	}
	return fmt.Sprintf("ccbus-%.4x", sha256.Sum256([]byte(p.State)))
}

// Installed returns the service that was installed for a state folder, or nil.
func Installed(p paths.Paths) (*Service, error) {
	s, err := Read(p.Service())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// A state folder that was copied or moved has the file of another folder's service.
	if home, _ := os.UserHomeDir(); s.Name != nameFor(p, home) {
		return nil, nil
	}
	s.paths = p
	return s, nil
}

// Read returns the service that a file describes.
func Read(path string) (*Service, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s := &Service{manager: managerOf(runtime.GOOS)}
	if err := json.Unmarshal(data, s); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return s, nil
}

// IsActive reports whether the service's process runs.
func IsActive(p paths.Paths) bool { return paths.Locked(p.ServiceLock()) }

// IsServing reports whether the running daemon is the service's.
func IsServing(p paths.Paths) bool { return paths.Locked(p.ServingLock()) && paths.Locked(p.Lock()) }

// Text returns the content of the manager's file.
func (s *Service) Text() (string, error) {
	values := map[string]string{"the path of ccbus": s.Program, "the state folder": s.paths.State}
	for name, value := range s.Env {
		values["the variable "+name] = value
	}
	for what, value := range values {
		if !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
			return "", fmt.Errorf("%s has a control character or is not UTF-8, so %s cannot be given it", what, s.manager.title())
		}
	}
	return s.manager.text(s)
}

// InstallPlan returns the changes to files that install the service.
func (s *Service) InstallPlan(folders config.Recording) (setup.Plan, error) {
	text, err := s.Text()
	if err != nil {
		return setup.Plan{}, err
	}
	if !s.ownsFile() {
		return setup.Plan{}, fmt.Errorf("nothing was changed: ccbus did not write %s; move it away first", s.File)
	}
	description, err := json.Marshal(s)
	if err != nil {
		return setup.Plan{}, err
	}
	return setup.NewPlan([]setup.Edit{
		wholeFile(s.File, "Have "+s.manager.title()+" start the daemon, and start it again after a crash.", text),
		unshown(wholeFile(s.paths.Service(), "Let a command that needs the daemon start the service.", string(description)+"\n")),
		launch.Record(s.paths, "service "+s.Name, folders, false),
	})
}

// UninstallPlan returns the changes that undo those of InstallPlan.
func (s *Service) UninstallPlan() (setup.Plan, error) {
	var edits []setup.Edit
	if s.ownsFile() {
		edits = append(edits, wholeFile(s.File, "Remove the service.", ""))
	}
	return setup.NewPlan(append(edits, wholeFile(s.paths.Service(), "Remove the service's description.", ""), launch.Record(s.paths, "service "+s.Name, nil, true)))
}

// ownsFile reports whether the manager's file is missing, or is one that ccbus wrote.
func (s *Service) ownsFile() bool {
	text, err := os.ReadFile(s.File)
	return err != nil || strings.Contains(string(text), signature)
}

// HasFile reports whether the manager's file is there, and is one that ccbus wrote.
func (s *Service) HasFile() bool {
	_, err := os.Stat(s.File)
	return err == nil && s.ownsFile()
}

func wholeFile(path, why, text string) setup.Edit {
	edit := setup.OwnFile(path, why, text)
	edit.KeepFolder = true
	return edit
}

// unshown keeps an edit's lines out of the plan.
func unshown(edit setup.Edit) setup.Edit {
	rewrite := edit.Rewrite
	edit.Rewrite = func(d *setup.Draft) error {
		scratch := setup.Draft{Text: d.Text}
		err := rewrite(&scratch)
		d.Text = scratch.Text
		return err
	}
	return edit
}
