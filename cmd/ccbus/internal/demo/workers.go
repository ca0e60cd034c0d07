package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
)

// extraWorker is a worker that gives the dashboard something to show.
type extraWorker struct {
	name, folder string
	// typed is the worker's first prompt, and first is the turn that answers it.
	typed string
	first claudesim.Turn
	// exits says that the worker's process ends after the first turn.
	exits bool
	// messages are sent to the worker after its first prompt.
	messages []string
	claim    bus.ClaimName
}

func extraWorkers(resetsAt time.Time) []extraWorker {
	return []extraWorker{
		{name: "checkout", folder: "shop", typed: "Run the payment migration", first: claudesim.Turn{claudesim.Permission(claudesim.Forever)}},
		{name: "search", folder: "shop", typed: "Rank results by recency", first: working(4*time.Minute, "Ranking is done."),
			messages: []string{"Then rebase on main", "And update the changelog"}},
		{name: "invoices", folder: "billing", typed: "Round VAT per line, then push", first: claudesim.Turn{claudesim.ServerError()}},
		{name: "exports", folder: "billing", typed: "Stream the CSV export", first: claudesim.Turn{claudesim.Tool(claudesim.For(time.Second)), claudesim.UsageLimitThenContinue(resetsAt)},
			messages: []string{"Add a Parquet export too"}},
		{name: "release", folder: "billing", typed: "Cut release 2.4", first: working(10*time.Minute, "2.4 is out."), claim: "deploy"},
		{name: "guides", folder: "website", typed: "Rewrite the install guide", first: working(2*time.Second, "The guide is rewritten.")},
		{name: "links", folder: "website", typed: "Check every link", first: working(45*time.Second, "Three links were dead, and are mended.")},
		{name: "fonts", folder: "website", typed: "Subset the web fonts", first: working(0, "They are 60% smaller."), exits: true},
		{name: "triage", folder: "website"},
	}
}

// Populate adds workers that between them show most session states. After their first
// turn, they complete whatever they are sent.
func (d *Demo) Populate(ctx context.Context) error {
	ctx = asLead(ctx)
	if d.noGit == nil {
		// Its work is on no remote.
		if err := d.makeRepository(ctx, d.box.Path("billing"), "Start", "Round VAT"); err != nil {
			return err
		}
	}
	for _, e := range extraWorkers(time.Now().Add(47 * time.Minute)) {
		if err := d.add(ctx, e); err != nil {
			return fmt.Errorf("start the worker %s: %w", e.name, err)
		}
	}
	return nil
}

func (d *Demo) add(ctx context.Context, e extraWorker) error {
	worker, err := d.startWorker(ctx, e.name, e.folder, claudesim.Options{Model: func(claudesim.Prompt) claudesim.Turn {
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
	for _, body := range e.messages {
		_, sendErr := d.Client.Send(ctx, bus.Message{To: e.name, Body: body})
		err = errors.Join(err, sendErr)
	}
	if e.claim != "" {
		_, claimErr := d.Client.Claim(ctx, bus.ClaimRequest{Name: e.claim, Session: e.name})
		err = errors.Join(err, claimErr)
	}
	return err
}
