package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
)

// extra is a worker that gives the dashboard something to show.
type extra struct {
	name, folder string
	// typed is its first prompt, and first what it does with that.
	typed string
	first claudesim.Turn
	// exits: its process ends after that turn.
	exits bool
	// mail is sent to it afterwards.
	mail  []string
	claim bus.ClaimName
}

func extras(resetsAt time.Time) []extra {
	return []extra{
		{name: "checkout", folder: "shop", typed: "Run the payment migration", first: claudesim.Turn{claudesim.Permission(claudesim.Forever)}},
		{name: "search", folder: "shop", typed: "Rank results by recency", first: working(4*time.Minute, "Ranking is done."),
			mail: []string{"Then rebase on main", "And update the changelog"}},
		{name: "invoices", folder: "billing", typed: "Round VAT per line, then push", first: claudesim.Turn{claudesim.ServerError()}},
		{name: "exports", folder: "billing", typed: "Stream the CSV export", first: claudesim.Turn{claudesim.Tool(claudesim.For(time.Second)), claudesim.UsageLimitThenContinue(resetsAt)},
			mail: []string{"Add a Parquet export too"}},
		{name: "release", folder: "billing", typed: "Cut release 2.4", first: working(10*time.Minute, "2.4 is out."), claim: "deploy"},
		{name: "guides", folder: "website", typed: "Rewrite the install guide", first: working(2*time.Second, "The guide is rewritten.")},
		{name: "links", folder: "website", typed: "Check every link", first: working(45*time.Second, "Three links were dead, and are mended.")},
		{name: "fonts", folder: "website", typed: "Subset the web fonts", first: working(0, "They are 60% smaller."), exits: true},
		{name: "triage", folder: "website"},
	}
}

// Populate adds workers in most of the states that there are. After their first
// turn, they complete whatever they are sent.
func (s *Stage) Populate(ctx context.Context) error {
	ctx = asLead(ctx)
	if err := s.commitWithoutPushing(ctx, "billing"); err != nil {
		return err
	}
	for _, e := range extras(time.Now().Add(47 * time.Minute)) {
		if err := s.add(ctx, e); err != nil {
			return fmt.Errorf("start the worker %s: %w", e.name, err)
		}
	}
	return nil
}

func (s *Stage) add(ctx context.Context, e extra) error {
	worker, err := s.hire(ctx, e.name, e.folder, claudesim.Options{Model: func(claudesim.Prompt) claudesim.Turn {
		return working(3*time.Second, "Done. (This worker is simulated, and says so to everything.)")
	}})
	if err != nil || e.typed == "" {
		return err
	}
	worker.Script(e.first)
	worker.Type(e.typed)
	if e.exits {
		err = worker.WaitStatus(ctx, claudesim.Idle)
		worker.Exit()
	}
	for _, body := range e.mail {
		_, sendErr := s.Client.Send(ctx, bus.Message{To: e.name, Body: body})
		err = errors.Join(err, sendErr)
	}
	if e.claim != "" {
		_, claimErr := s.Client.Claim(ctx, bus.ClaimRequest{Name: e.claim, Session: e.name})
		err = errors.Join(err, claimErr)
	}
	return err
}

// commitWithoutPushing makes folder a repository with work that is on no remote.
// Without git it stays a plain folder.
func (s *Stage) commitWithoutPushing(ctx context.Context, folder string) error {
	if err := os.Mkdir(s.box.Path(folder), 0o700); err != nil {
		return err
	}
	commit := []string{"-c", "user.name=demo", "-c", "user.email=demo@localhost", "commit", "--allow-empty", "--message"}
	for _, args := range [][]string{{"init"}, append(commit, "Start"), append(commit, "Round VAT")} {
		git := exec.CommandContext(ctx, "git", args...)
		git.Dir, git.Env = s.box.Path(folder), append(s.box.Env(), "GIT_CONFIG_NOSYSTEM=1")
		if git.Run() != nil {
			break
		}
	}
	return nil
}
