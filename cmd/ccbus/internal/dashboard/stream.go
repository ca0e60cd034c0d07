package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/ccbus/ccbus/bus"
)

// placedSession is a session with the folder that the page lists it under.
type placedSession struct {
	*bus.Session
	Repository bus.Text `json:"repository"`
}

// greeting is the data of the event "current", which follows the first views.
type greeting struct {
	Machine  bus.Machine `json:"machine"`
	Subtitle bus.Text    `json:"subtitle"`
}

// sendEvent writes a server-sent event. It ignores errors: when the page has gone, the request's context ends.
func sendEvent(w http.ResponseWriter, name string, value any) {
	data, _ := json.Marshal(value)
	_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", name, data)
	_ = http.NewResponseController(w).Flush()
}

// stream sends every view, then "current", then each change. It ends with "lost"
// when the daemon is out of reach. The browser then asks again, so that a page
// always starts from a complete set of views.
func (s *Server) stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprint(w, "retry: 1000\n\n")
	if err := s.relay(r.Context(), w); r.Context().Err() == nil {
		sendEvent(w, "lost", err.Error())
	}
}

var errLost = bus.Errorf(bus.CodeUnavailable, "the connection to it ended")

// relay sends the views and their changes, and returns the error that ended them.
func (s *Server) relay(ctx context.Context, w http.ResponseWriter) error {
	ctx = bus.WithProgress(ctx, func(p bus.Progress) {
		if p.Scan != nil {
			sendEvent(w, "scan", p.Scan)
		}
	})
	env, err := s.client.Env(ctx)
	if err != nil {
		return err
	}
	places := repositories{machine: env.Machine, byFolder: map[bus.Text]bus.Text{}}
	for update, err := range s.client.Watch(ctx, bus.WatchOptions{All: true, Receipts: true}) {
		switch {
		case err != nil:
			return err
		case update.Lost:
			return errLost
		case update.Current:
			sendEvent(w, "current", greeting{env.Machine, bus.Text(s.subtitle)})
		case update.Session != nil:
			sendEvent(w, "session", placedSession{update.Session, places.of(update.Session)})
		case update.Receipt != nil:
			sendEvent(w, "receipt", update.Receipt)
		}
	}
	return errLost
}

// repositories says which repository each session works in.
type repositories struct {
	// machine is this machine. The folders of other machines cannot be read.
	machine  bus.Machine
	byFolder map[bus.Text]bus.Text
}

// of returns the repository's main folder, or the session's own if it is in none.
func (r repositories) of(s *bus.Session) bus.Text {
	folder := cmp.Or(s.OriginCwd, s.Cwd)
	if s.Machine != r.machine || !filepath.IsAbs(string(folder)) {
		return folder
	}
	if _, known := r.byFolder[folder]; !known {
		r.byFolder[folder] = cmp.Or(bus.Text(mainCheckout(string(folder))), folder)
	}
	return r.byFolder[folder]
}

// mainCheckout returns the main folder of the repository that dir is in, or "". It reads
// git's files, since running git in each of a thousand folders would hold up the page.
func mainCheckout(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		info, err := os.Stat(filepath.Join(dir, ".git"))
		if err != nil {
			continue
		}
		if !info.Mode().IsRegular() {
			if _, err := os.Stat(filepath.Join(dir, ".git", "HEAD")); err != nil {
				continue
			}
			return dir
		}
		// In a worktree .git is a file: "gitdir: MAIN/.git/worktrees/NAME".
		link, _ := os.ReadFile(filepath.Join(dir, ".git"))
		gitDir := filepath.FromSlash(strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:")))
		if !filepath.IsAbs(gitDir) {
			gitDir = filepath.Join(dir, gitDir)
		}
		if worktrees := filepath.Dir(gitDir); filepath.Base(worktrees) == "worktrees" {
			return filepath.Clean(strings.TrimSuffix(filepath.Dir(worktrees), ".git"))
		}
		return dir
	}
	return ""
}
