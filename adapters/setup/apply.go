package setup

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// patience is how long Apply waits for other programs to leave the files alone. It outlasts an abandoned lock.
const patience = 3 * staleAfter

// errBusy says that an attempt changed nothing, and that another may succeed.
var errBusy = errors.New("another program is changing it")

// Apply makes every change or none, and returns those that it made. It edits the files as they are
// now, since a client or another setup may have saved one while the plan was shown.
func (p Plan) Apply(ctx context.Context) (Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := p.attempt()
		if !errors.Is(err, errBusy) {
			return p, err
		}
		select {
		case <-ctx.Done():
			return Plan{}, err
		case <-time.After(10*time.Millisecond + rand.N(40*time.Millisecond)):
		}
	}
}

// attempt brings the plan up to date and carries it out, while it holds the lock of each file that changes.
func (p *Plan) attempt() (err error) {
	var held locks
	defer func() {
		held.release()
		for _, c := range p.Changes {
			if err == nil && c.Action == Delete && !c.edits[0].KeepFolder {
				_ = os.Remove(filepath.Dir(c.Path)) // The folder stays if the user has put something in it.
			}
		}
	}()
	if err := held.take(p.Changes); err != nil {
		return err
	}
	if slices.ContainsFunc(p.read, func(c Change) bool { return !c.file.isCurrent() }) {
		var edits []Edit
		for _, c := range p.read {
			edits = append(edits, c.edits...)
		}
		if *p, err = NewPlan(edits); err != nil {
			return err
		}
		if err := held.take(p.Changes); err != nil {
			return err
		}
	}
	var made []Change
	for _, c := range p.Changes {
		if c.outcome().isCurrent() {
			continue // It is a link to a file that has had its change.
		}
		if err := c.file.become(c.outcome()); err != nil {
			return undo(made, named(c.Path, err))
		}
		made = append(made, c)
	}
	return nil
}

// outcome is the file as the change leaves it.
func (c Change) outcome() file {
	next := c.file
	if next.exists = c.Action != Delete; next.exists {
		next.data = c.file.encode(c.draft.Text)
	} else {
		next.data = ""
	}
	return next
}

// undo puts back the files that were changed before a failure.
func undo(made []Change, failure error) error {
	var left error
	for _, c := range slices.Backward(made) {
		if err := c.outcome().become(c.file); err != nil {
			left = errors.Join(left, fmt.Errorf("%s was changed, and cannot be put back: %w", c.Path, err))
		}
	}
	if left != nil || errors.Is(failure, errTorn) {
		return errors.Join(failure, left)
	}
	return fmt.Errorf("nothing was changed: %w", failure)
}
