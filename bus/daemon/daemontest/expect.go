package daemontest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// Session returns a session as its files show it now.
func (d *Daemon) Session(id string) bus.Session {
	d.t.Helper()
	detail, err := d.Client.Get(d.t.Context(), id)
	livetest.Must(d.t, err)
	return detail.Session
}

// WantState requires a session's state, and some words of its reason.
func (d *Daemon) WantState(id string, state bus.ExecutionState, reason string) bus.Session {
	d.t.Helper()
	s := d.Session(id)
	if s.ExecutionState != state || !strings.Contains(s.StateReason, reason) {
		d.t.Fatalf("the session is %s (%s), want %s (%s)", s.ExecutionState, s.StateReason, state, reason)
	}
	return s
}

// Send stores a bus message, and returns its receipt. The sender is no session, although the
// test's process may stand in for one, so no notice about the message reaches any session.
func (d *Daemon) Send(m bus.Message) bus.Receipt {
	d.t.Helper()
	r, err := d.Client.Send(bus.WithCaller(d.t.Context(), bus.Caller{Name: "test"}), m)
	livetest.Must(d.t, err)
	return r
}

// WantReceipts requires all of a session's receipts, each as "preview state" or
// "preview state reason", and returns them.
func (d *Daemon) WantReceipts(id string, want ...string) []bus.Receipt {
	d.t.Helper()
	all, got := d.receipts(id)
	if !slices.Equal(got, want) {
		d.t.Fatalf("the receipts are %q, want %q", got, want)
	}
	return all
}

// AwaitReceipts is WantReceipts for receipts that change only after a delivery or a timer.
func (d *Daemon) AwaitReceipts(id string, want ...string) (all []bus.Receipt) {
	d.t.Helper()
	var got []string
	defer func() {
		if !slices.Equal(got, want) {
			d.t.Logf("the receipts are %q", got)
		}
	}()
	livetest.WaitFor(d.t, fmt.Sprintf("the receipts %q", want), func() bool {
		all, got = d.receipts(id)
		return slices.Equal(got, want)
	})
	return all
}

func (d *Daemon) receipts(id string) (all []bus.Receipt, brief []string) {
	d.t.Helper()
	all, err := d.Client.Receipts(d.t.Context(), id)
	livetest.Must(d.t, err)
	for _, r := range all {
		brief = append(brief, strings.TrimSpace(fmt.Sprintf("%.20s %s %s", r.Preview, r.State, r.Reason)))
	}
	return all, brief
}

// WantInput requires the input tokens of a session, and then of each of its receipts. Zero stands for null.
func (d *Daemon) WantInput(id string, want ...int64) {
	d.t.Helper()
	got := []int64{cmp.Or(d.Session(id).Tokens, new(bus.Tokens)).Input}
	all, _ := d.receipts(id)
	for _, r := range all {
		got = append(got, cmp.Or(r.Tokens, new(bus.Tokens)).Input)
	}
	if !slices.Equal(got, want) {
		d.t.Errorf("the session and its receipts have %v tokens of input, want %v", got, want)
	}
}
