package simulation

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

const longWait = 20 * time.Minute

// world is a client, a daemon and the wall clock that they share.
type world struct {
	now    events.Time
	client *client
	daemon *daemon
	bug    bug
	faults []fault

	// setBack: the clock has been set back.
	setBack bool

	// broken is the first promise that was broken.
	broken error

	accepted []events.BusMessage
	final    map[events.MessageID]bus.ReceiptState
}

// violation ends a run.
type violation struct{ error }

func (w *world) failf(format string, args ...any) {
	w.broken = fmt.Errorf(format, args...)
	panic(violation{w.broken})
}

func (w *world) must(err error) {
	if err != nil {
		w.failf("%w", err)
	}
}

// pass lets time go by with the daemon at work, if it is up.
func (w *world) pass(d time.Duration) {
	for until := w.now.Add(d); ; {
		next := until
		sooner := func(at events.Time) {
			if at > w.now {
				next = min(next, at)
			}
		}
		if !w.frozen() {
			sooner(w.client.tick())
		}
		if w.daemon.state != nil {
			w.daemon.observe()
			worked, at := w.daemon.work(smoothly)
			if worked {
				continue
			}
			sooner(at)
			sooner(w.daemon.again)
		}
		if w.now >= until {
			return
		}
		w.now = next
	}
}

// stall lets time go by with the daemon doing nothing, as when it is suspended.
func (w *world) stall(d time.Duration) {
	state := w.daemon.state
	w.daemon.state = nil
	w.pass(d)
	w.daemon.state = state
}

// setClockBack waits for the flush first, since the client's timers do not follow the wall clock.
func (w *world) setClockBack(d time.Duration) {
	w.stall(flushLag)
	w.now, w.setBack = w.now.Add(-d), true
	w.client.modifiedAt = min(w.client.modifiedAt, w.now)
}

// action is one step of a schedule. It does nothing where it is not possible.
type action struct {
	name     string
	possible func(*world) bool
	do       func(*world)
}

func (a action) GoString() string { return a.name }

// weighted returns an action as many times as its weight.
func weighted(weight int, name string, possible func(*world) bool, do func(*world)) []action {
	return slices.Repeat([]action{{name, possible, do}}, weight)
}

func always(*world) bool     { return true }
func up(w *world) bool       { return w.daemon.state != nil }
func alive(w *world) bool    { return w.client.alive && !w.frozen() }
func thinking(w *world) bool { return alive(w) && w.client.turn != nil && w.client.reply == "" }
func inHook(w *world) bool   { return alive(w) && w.client.reply != "" }

// allActions adds the actions of the faults to the ordinary ones.
func allActions() []action { return append(actions(), faultActions...) }

func actions() (list []action) {
	add := func(weight int, name string, possible func(*world) bool, do func(*world)) {
		list = append(list, weighted(weight, name, possible, do)...)
	}
	add(5, "send", up, func(w *world) { w.daemon.send(bus.Message{}) })
	add(2, "send --no-retry", up, func(w *world) { w.daemon.send(bus.Message{NoRetry: true}) })
	add(1, "send --steer", up, func(w *world) { w.daemon.send(bus.Message{Steer: true}) })
	add(1, "send --ttl", up, func(w *world) { w.daemon.send(bus.Message{TTL: bus.Duration(time.Minute)}) })
	add(1, "cancel", up, func(w *world) { w.daemon.cancel() })
	add(1, "barrier", up, func(w *world) { w.daemon.barrier() })
	add(3, "unseal", up, func(w *world) { w.daemon.call("unseal", bus.Receipt{}, bus.SessionRequest{}) })
	add(5, "observe", up, func(w *world) { w.daemon.observe() })
	for how, name := range []string{"work", "work, crash before the write", "work, crash after the write", "work, dropped"} {
		add(max(6-5*how, 1), name, up, func(w *world) { w.daemon.work(mishap(how)) })
	}
	add(1, "crash", up, func(w *world) { w.daemon.crash() })
	add(4, "start", always, func(w *world) { w.daemon.start() })

	add(2, "type", alive, func(w *world) { w.client.typed() })
	add(3, "tool", thinking, func(w *world) { w.client.tool() })
	add(4, "answer", thinking, func(w *world) { w.client.answer() })
	add(4, "finish", inHook, func(w *world) { w.client.finish() })
	add(3, "answer and finish", thinking, func(w *world) { w.client.answer(); w.client.finish() })
	add(2, "hook blocks", inHook, func(w *world) { w.client.hookBlocks() })
	add(1, "throttle", thinking, func(w *world) { w.client.fail(events.ReasonRateLimited, w.client.transcript.Throttle) })
	add(1, "cut stream", thinking, func(w *world) {
		w.client.fail(events.ReasonError, func(at time.Time) { w.client.transcript.CutStream(at, "half") })
	})
	add(1, "esc", thinking, func(w *world) { w.client.fail(events.ReasonInterrupted, w.client.transcript.Interrupt) })
	add(1, "limit", thinking, func(w *world) { w.client.limit(10*time.Minute, false) })
	add(1, "limit, then continue", thinking, func(w *world) { w.client.limit(5*time.Minute, true) })
	add(2, "flush a line", alive, func(w *world) { w.client.flush(1) })
	add(3, "flush", alive, func(w *world) { w.client.flush(len(w.client.unflushed)) })
	add(1, "exit", alive, func(w *world) { w.client.end(true) })
	add(1, "kill", alive, func(w *world) { w.client.end(false) })
	add(4, "resume", func(w *world) bool { return !w.client.alive }, func(w *world) { w.client.resume() })

	for _, d := range []time.Duration{50 * time.Millisecond, time.Second, 15 * time.Second, longWait} {
		add(2, "pass "+d.String(), always, func(w *world) { w.pass(d) })
		add(1, "stall "+d.String(), always, func(w *world) { w.stall(d) })
	}
	// Times from three settings of the clock cannot be put in order, so it goes back once.
	add(1, "clock back", func(w *world) bool { return !w.setBack }, func(w *world) { w.setClockBack(time.Hour) })
	return list
}

// schedulesOf spreads evenly over the actions. A plain draw favours the first few.
func schedulesOf(all []action) *rapid.Generator[[]action] {
	one := rapid.Map(rapid.Uint64(), func(n uint64) action { return all[(n*0x9e3779b97f4a7c15>>32)%uint64(len(all))] })
	return rapid.Custom(func(t *rapid.T) (schedule []action) {
		for _, part := range rapid.SliceOfN(rapid.SliceOfN(one, 0, 40), 0, 30).Draw(t, "parts") {
			schedule = append(schedule, part...)
		}
		return schedule
	})
}

// run returns the first promise that a schedule sees broken.
func run(schedule []action, planted bug) (err error) {
	w := &world{now: events.At(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)), bug: planted, final: map[events.MessageID]bus.ReceiptState{}}
	w.client, w.daemon = newClient(&w.now), &daemon{world: w}
	for _, newFault := range newFaults {
		w.faults = append(w.faults, newFault())
	}
	var done []string
	defer func() {
		if cause := recover(); cause != nil {
			v, ok := cause.(violation)
			if !ok {
				panic(cause)
			}
			err = fmt.Errorf("%w\nafter: %s", v.error, strings.Join(done, "; "))
		}
	}()
	w.daemon.start()
	w.daemon.observe()
	for _, a := range schedule {
		if w.now++; a.possible(w) {
			done = append(done, a.name)
			a.do(w)
		}
	}
	w.checkNothingIsLost()
	return nil
}

// runNamed runs a schedule that is written as a failure prints it.
func runNamed(t *testing.T, names string) {
	t.Helper()
	all := allActions()
	var schedule []action
	for name := range strings.SplitSeq(names, "; ") {
		schedule = append(schedule, all[slices.IndexFunc(all, func(a action) bool { return a.name == name })])
	}
	if err := run(schedule, noBug); err != nil {
		t.Error(err)
	}
}

func TestThePromisesHoldOnEverySchedule(t *testing.T) {
	schedules := schedulesOf(allActions())
	rapid.Check(t, func(t *rapid.T) {
		if err := run(schedules.Draw(t, "schedule"), noBug); err != nil {
			t.Fatal(err)
		}
	})
}

func TestThePromisesHoldOnRareSchedules(t *testing.T) {
	for _, names := range []string{
		"send; work, crash after the write; exit; pass 20m0s; clock back; resume; pass 20m0s; pass 20m0s",
		"send --no-retry; work; limit, then continue; pass 20m0s; answer and finish",
		"send --no-retry; clock back; work, crash after the write; answer and finish; kill",
		"send; work, crash after the write; answer; pass 20m0s; kill; clock back; pass 20m0s; resume; pass 20m0s",
		"send; work, crash after the write; limit, then continue; pass 20m0s; answer; exit; resume; type; pass 1s; kill",
		"send; work, crash after the write; limit, then continue; pass 20m0s; cut stream; kill; resume; type; exit",
		"send; pass 20m0s; crash; answer and finish; clock back; pass 20m0s; pass 20m0s; exit; resume; pass 20m0s",
		"send; pass 20m0s; answer and finish; crash; pass 20m0s; kill; pass 20m0s; clock back; resume; stall 20m0s",
	} {
		runNamed(t, names)
	}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	schedules := schedulesOf(actions())
	// The search starts where it last succeeded, only to save time.
	firstSeed := map[bug]int{resendWithoutReading: 2582}
	for planted, symptom := range map[bug]string{ackOnStopReason: "false ack", resendWithoutReading: "is sent again"} {
		caught := false
		for seed := firstSeed[planted]; seed < 10_000 && !caught; seed++ {
			err := run(schedules.Example(seed), planted)
			caught = err != nil && strings.Contains(err.Error(), symptom)
		}
		if !caught {
			t.Errorf("no schedule showed %q", symptom)
		}
	}
}
