package codex

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const (
	// startGrace is how long a new lock file may be free, or a subagent without its first record.
	startGrace = 2 * time.Second
	// soon is the wait for files that are changing.
	soon = 100 * time.Millisecond
	// lockRecheck is how often a lock is looked at whose holder cannot be followed.
	lockRecheck = 2 * time.Second
	// An open tool call is asked about at once, and then less and less often.
	firstAsk, lastAsk = 250 * time.Millisecond, 3 * time.Second
	askTimeout        = 2 * time.Second
)

// visit is one look at one thread.
type visit struct {
	tracker
	home  *home
	now   events.Time
	stamp threadStamp
	again events.Time
	// problem says what could not be asked.
	problem string
}

// Observe implements [adapters.Adapter].
func (a *Adapter) Observe(id events.SessionID, stored events.Cursor, now events.Time) (adapters.Observation, error) {
	h := a.find(id)
	if h == nil && stored != nil && len(a.homes) > 0 {
		h = a.homes[0] // Its files are deleted, and its end is still to be reported.
	}
	if h == nil {
		return adapters.Observation{}, nil
	}
	c, err := decodeCursor(a.unlogged.Resume(id, stored))
	if err != nil {
		return adapters.Observation{}, err
	}
	v := &visit{tracker: tracker{cursor: c, id: id}, home: h, now: now}
	seen, err := v.observe(stored == nil)
	if errors.Is(err, fs.ErrNotExist) {
		// The rollout was archived or packed under the read.
		seen, err = adapters.Observation{Again: now.Add(soon)}, nil
	}
	a.unlogged.Note(id, stored, seen)
	h.remember(id, v.stamp, err != nil || seen.More || seen.Again != 0, v.problem)
	if w := v.stamp.writer; w.Start != "" {
		a.exits.Add(w.process())
	}
	return seen, err
}

func (v *visit) observe(first bool) (adapters.Observation, error) {
	h := v.home
	parts := h.partsOf(v.id)
	// The lock is looked at before the records, so that none that its holder wrote is missed.
	files := h.stampFiles(v.id, parts)
	v.stamp = files
	if files.writer.State != lockAbsent {
		h.watchNow()
	}
	if files.writer.State == lockFree && v.starting(files.writer.Made) {
		v.wakeAt(v.now.Add(soon))
	}
	if first && !v.isSession() {
		return adapters.Observation{Again: v.again}, nil
	}

	more, err := v.read(parts)
	if err != nil {
		return adapters.Observation{}, err
	}
	name, rows, queueFault := h.sharedOf(v.id)
	v.stamp = files.withShared(name, rows, queueFault)
	var presence *events.Presence
	switch {
	case more:
	case files.writer.State != lockHeld && h.stampFiles(v.id, h.partsOf(v.id)) != files:
		v.wakeAt(v.now.Add(soon)) // A process came while the files were read.
	default:
		p, again := v.conclude(v.scene(rows, queueFault), v.now)
		v.wakeAt(again)
		presence = &p
	}

	if v.active != 0 {
		v.emit(events.Active{At: v.active})
	}
	profile := v.Profile
	profile.Name, profile.Title, profile.Archived = name, name, files.last.archived
	list := v.Reported.Damaged(v.Reported.Describe(v.events, profile), v.Damage)
	if presence != nil {
		var at events.Time
		if first {
			at = max(v.Last, presence.Started)
		}
		list = v.Reported.Present(list, *presence, at)
	}
	stored, err := events.Marshal(&v.cursor)
	return adapters.Observation{Events: list, Cursor: stored, More: more, Again: v.again}, err
}

func (v *visit) starting(since events.Time) bool { return v.now.Sub(since).Abs() < startGrace }

// isSession reports whether a thread that is new to the log belongs in it. Only its
// first record shows a subagent, so a thread that is starting is given time to write that.
func (v *visit) isSession() bool {
	w, rollout := v.stamp.writer, v.stamp.rollout
	owner, delegated, placed := v.home.placeOf(v.id)
	switch {
	case delegated:
		if owner != v.id && w.State == lockHeld {
			v.home.host.Touch(owner)
		}
		return false
	case !placed && (v.starting(w.Made) || v.starting(events.At(rollout.Time()))):
		v.wakeAt(v.now.Add(soon))
		return false
	}
	return placed || rollout.Exists() || w.State == lockHeld
}

func (v *visit) scene(rows []queued, queueFault string) scene {
	h, w := v.home, v.stamp.writer
	s := scene{
		writer: w, rows: rows, queueFault: queueFault, since: w.takenUp(),
		rollout: v.stamp.rollout.Exists(), beforeBoot: proc.BootedSince(v.stamp.rollout.Time()),
	}
	if !tail.StampOf(h.dir).Exists() {
		s.unreachable = h.dir + " cannot be found"
	} else if !s.rollout && w.State != lockHeld {
		s.unreachable = h.listingFault()
	}
	if w.State != lockHeld {
		return s
	}
	if w.Start == "" {
		v.wakeAt(v.now.Add(lockRecheck))
	}
	s.embedded, s.delegating = h.embedded(w), h.delegating(v.id)
	if k := v.Task; k != nil && k.Calls > 0 && !s.embedded {
		s.wait = v.askWait(k)
		v.wakeAt(v.now.Add(min(max(v.now.Sub(k.CalledAt), firstAsk), lastAsk)))
	}
	return s
}

// askWait asks Codex's daemon whether a tool call waits on a person, which no file shows.
func (v *visit) askWait(k *task) events.Wait {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	var kind events.WaitKind
	server, err := v.home.dialDaemon(ctx)
	if err == nil {
		defer server.close()
		kind, err = server.waitingFor(v.id)
	}
	if err != nil {
		v.problem = "an approval prompt would read as running, since Codex's daemon does not say: " + err.Error()
	}
	if kind == "" {
		return events.Wait{}
	}
	line, _ := v.stamp.last.lineAt(k.Call) // A wait can do without its preview.
	return events.Wait{Kind: kind, Preview: describeCall(line), Since: k.CalledAt}
}

func (v *visit) wakeAt(t events.Time) { v.again = v.again.Sooner(t) }
