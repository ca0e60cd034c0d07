package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
)

// Kind says what a Line is.
type Kind string

// The kinds of lines.
const (
	// Heading begins a part of the demo.
	Heading Kind = "heading"
	// Remark explains what is happening.
	Remark Kind = "remark"
	// Command is the command line that does what the demo now asks of the daemon.
	Command Kind = "command"
	// Result is what the daemon answered.
	Result Kind = "result"
)

// Line is one line of the demo's output.
type Line struct {
	Kind Kind `json:"kind"`
	// Label is the state or step that a Result reports.
	Label string `json:"label,omitempty"`
	Text  string `json:"text"`
}

// Play runs the parts of the demo. It fails if the daemon does not behave as they describe.
func (d *Demo) Play(ctx context.Context, say func(Line)) error {
	ctx = asLead(ctx)
	if err := d.showTask(ctx, say); err != nil {
		return err
	}
	if err := d.showUsageLimit(ctx, say); err != nil {
		return err
	}
	return d.showBarrier(ctx, say)
}

func (d *Demo) showUsageLimit(ctx context.Context, say func(Line)) error {
	const task = "Add an index on orders.created_at"
	var resetsAt time.Time
	_, err := d.startWorker(ctx, "database", "shop", claudesim.Options{Model: func(prompt claudesim.Prompt) claudesim.Turn {
		if resetsAt.IsZero() {
			resetsAt = prompt.At.Add(5 * time.Second).Truncate(time.Second)
			return claudesim.Turn{claudesim.Tool(claudesim.For(700 * time.Millisecond)), claudesim.UsageLimit(resetsAt)}
		}
		return working(700*time.Millisecond, "Done. The migration is in, and its tests pass.")
	}})
	if err != nil {
		return err
	}
	say(Line{Kind: Heading, Text: "2. A usage limit cuts a message off"})
	say(Line{Kind: Remark, Text: "The worker goes idle, just as if it had finished. ccbus reads how the turn ended."})
	say(Line{Kind: Command, Text: fmt.Sprintf("ccbus send database %q --await-ack", task)})
	var told bus.ReceiptState
	tell := func(r bus.Receipt) {
		if r.State != told {
			told = r.State
			say(Line{Result, string(r.State), explain(r)})
		}
	}
	receipt, err := d.Client.Send(bus.WithProgress(ctx, func(p bus.Progress) {
		if p.Receipt != nil {
			tell(*p.Receipt)
		}
	}), bus.Message{To: "database", Body: task, AwaitAck: true})
	if err != nil {
		return err
	}
	tell(receipt)
	return nil
}

func explain(r bus.Receipt) string {
	switch r.State {
	case bus.Stored:
		return "on disk in the bus"
	case bus.Queued:
		return "the worker shows it in its queue"
	case bus.Processing:
		return fmt.Sprintf("a turn has taken up attempt %d", r.Attempts)
	case bus.Retrying:
		return fmt.Sprintf("%s: no ack; it goes again in %s, after the reset", r.Reason, max(0, time.Until(r.RetryAt.Time)).Round(time.Second))
	case bus.Acked:
		return fmt.Sprintf("the turn completed: %q", r.Reply)
	default:
		return string(r.Detail)
	}
}

func (d *Demo) showBarrier(ctx context.Context, say func(Line)) error {
	const followUp = "One more thing: add tests for it"
	branch := d.box.Path("payments", "refunds")
	if d.noGit == nil {
		// The barrier asks git about the folder, and would otherwise find whatever lies above the home.
		if err := d.makeRepository(ctx, filepath.Dir(branch), "Start"); err != nil {
			return err
		}
	}
	worker, err := d.startWorker(ctx, "refunds", "payments", claudesim.Options{Model: func(claudesim.Prompt) claudesim.Turn { return working(time.Second, "Done.") }})
	if err != nil {
		return err
	}
	// Each turn writes a file. The merge checks for both, which proves that the barrier waited.
	write := func(name string, after claudesim.Wait) claudesim.Step {
		return claudesim.Tool(func(ctx context.Context) {
			after(ctx)
			_ = os.MkdirAll(branch, 0o700)
			_ = os.WriteFile(filepath.Join(branch, name), nil, 0o600)
		})
	}
	sealed := make(chan struct{})
	worker.Script(
		claudesim.Turn{write("refunds.go", claudesim.On(sealed)), claudesim.Think(claudesim.For(700 * time.Millisecond)), claudesim.Reply("Refunds are ready to merge.")},
		claudesim.Turn{write("refunds_test.go", claudesim.For(1500*time.Millisecond)), claudesim.Reply("The tests are in.")},
	)
	worker.Type("Implement refunds")
	if err := worker.WaitStatus(ctx, claudesim.Busy); err != nil {
		return err
	}

	say(Line{Kind: Heading, Text: "3. A barrier holds a merge until a follow-up is done"})
	say(Line{Kind: Remark, Text: `The worker is about to say "ready to merge", with a follow-up still waiting behind that turn.`})
	say(Line{Kind: Command, Text: fmt.Sprintf("ccbus send refunds %q", followUp)})
	receipt, err := d.Client.Send(ctx, bus.Message{To: "refunds", Body: followUp})
	if err != nil {
		return err
	}
	say(Line{Result, string(receipt.State), explain(receipt)})

	say(Line{Kind: Command, Text: "ccbus barrier refunds -- ./merge"})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watched := make(chan error, 1)
	go func() { watched <- d.followDrain(ctx, receipt.MessageID, sealed, say) }()
	var merged []string
	result, err := d.Client.Barrier(ctx, bus.BarrierRequest{Session: "refunds"}, func(context.Context, bus.BarrierResult) error {
		files, err := os.ReadDir(branch)
		for _, file := range files {
			merged = append(merged, file.Name())
		}
		if err == nil && len(merged) < 2 {
			return errors.New("the merge ran before the follow-up was done")
		}
		return err
	})
	if err != nil {
		cancel()
	}
	if watchErr := <-watched; err != nil || watchErr != nil {
		return errors.Join(err, watchErr)
	}
	say(Line{Result, "drained", fmt.Sprintf("at generation %d; nothing is left that would wake it", result.Generation)})
	say(Line{Result, "merged", strings.Join(merged, " and ")})
	return nil
}

// followDrain reports the seal and closes sealed, on which the worker's first turn waits.
// It then reports the follow-up's receipt until that is final.
func (d *Demo) followDrain(ctx context.Context, followUp bus.MessageID, sealed chan<- struct{}, say func(Line)) error {
	var told bus.ReceiptState
	for update, err := range d.Client.Watch(ctx, bus.WatchOptions{Session: "refunds", Receipts: true}) {
		switch r := update.Receipt; {
		case err != nil:
			return err
		case update.Session != nil && update.Session.IsSealed && sealed != nil:
			say(Line{Result, "sealed", "no new message gets in, and the merge waits"})
			close(sealed)
			sealed = nil
		case r == nil || r.MessageID != followUp || r.State == told:
		case r.State == bus.Processing:
			told = r.State
			say(Line{Result, string(r.State), "the first turn is over and the follow-up runs; the merge still waits"})
		case r.State.Final():
			say(Line{Result, string(r.State), explain(*r)})
			return nil
		}
	}
	return nil
}
