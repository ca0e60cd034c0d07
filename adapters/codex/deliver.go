package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const (
	// callTimeout allows for the start of a private app server.
	callTimeout = 30 * time.Second
	// greetingTimeout is how long Codex's daemon may take over the handshake, before a private server is used instead.
	greetingTimeout = 5 * time.Second
)

func refused(err error) bool {
	_, is := errors.AsType[*refusal](err)
	return is
}

// Deliver implements [adapters.Adapter]. A steer that cannot join a turn is queued
// like any other message, so that it never overrides a pause.
func (a *Adapter) Deliver(ctx context.Context, delivery events.Delivery, stored events.Cursor) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	h, c, err := a.locate(delivery.To, stored)
	if err != nil {
		return adapters.NotDelivered(err)
	}
	if look := new(tail.Look); h.lockOf(look, delivery.To).State != lockHeld {
		return adapters.NotDelivered(cmp.Or(look.Err(), errors.New("the thread has no process")))
	}
	server, hosts, err := a.connect(ctx, h, delivery.To)
	if err != nil {
		return adapters.NotDelivered(err)
	}
	defer server.close()
	defer a.Touch(delivery.To) // A commit to the queue can become visible after its last file event.

	if !delivery.Steer || !hosts {
		return server.submit(delivery, c.Profile.Cwd, nil)
	}
	return server.submit(delivery, c.Profile.Cwd, c.Tasks)
}

// submit steers one of the tasks with the message, or else adds it to the thread's queue. cwd is the thread's folder.
func (s *server) submit(delivery events.Delivery, cwd string, tasks []*task) error {
	text := preventExpansion(adapters.Compose(delivery), func() (map[string]bool, error) { return s.skills(cwd) })
	request := params{Thread: delivery.To, ClientID: "ccbus-" + string(delivery.ID), Input: []content{{"text", text}}}
	if delivery.Attempt > 1 && s.isQueued(delivery.To, request.ClientID) {
		return adapters.NotDelivered(errors.New("an earlier attempt is still in Codex's queue, in a folder that ccbus cannot find; name that as sqlite_home in " + settingsFile))
	}
	for _, k := range slices.Backward(tasks) {
		steer := request
		steer.ExpectedTurn = k.ID // The server refuses a task of another process.
		if _, err := s.call("turn/steer", steer); !refused(err) {
			return err
		}
	}
	_, err := s.call("thread/queue/add", request)
	if refused(err) {
		return adapters.NotDelivered(err)
	}
	return err
}

// connect dials the server that hosts the thread if it has a socket and answers, and otherwise starts a private server.
// So a server that is stopped finds its messages in the stored queue, from which they can still be taken back.
func (a *Adapter) connect(ctx context.Context, h location, id events.SessionID) (s *server, hosts bool, err error) {
	look := new(tail.Look)
	socket := h.hostOf(look, id)
	if err := look.Err(); err != nil {
		return nil, false, err
	}
	if socket != "" {
		ctx, giveUp := context.WithCancel(ctx)
		patience := time.AfterFunc(greetingTimeout, giveUp)
		s, err = dial(ctx, socket, busName)
		if inTime := patience.Stop(); err == nil && inTime {
			return s, true, nil
		} else if err == nil {
			s.close()
		}
	}
	s, err = a.startServer(ctx, h, "")
	return s, false, err
}

// hostOf returns the socket of the server that has the thread loaded, or "".
func (h location) hostOf(look *tail.Look, id events.SessionID) string {
	if w := h.lockOf(look, id); w.State == lockHeld {
		return h.socketOf(look, id, w)
	}
	return ""
}

// Ping implements [adapters.Pinger]. Only Codex's daemon and a worker have a socket. Any other process
// takes its messages from the stored queue, where they can be seen.
func (a *Adapter) Ping(ctx context.Context, id events.SessionID, stored events.Cursor) error {
	h, _, err := a.locate(id, stored)
	if err != nil {
		return err
	}
	look := new(tail.Look)
	w := h.lockOf(look, id)
	if w.State != lockHeld {
		return cmp.Or(look.Err(), errors.New("the thread has no process"))
	}
	socket := h.socketOf(look, id, w)
	if socket == "" {
		return look.Err()
	}
	switch s, err := dial(ctx, socket, busName); {
	case err == nil:
		s.close()
	case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ECONNREFUSED):
		return err
	}
	return nil
}

// headless prepares a run of Codex on a thread's own folders.
func (a *Adapter) headless(h location, dir, path string, args ...string) adapters.Headless {
	settings, usual := h.queueSettings()
	queueDir := cmp.Or(h.queueDir, usual)
	if settings.dir != "" && settings.dir != queueDir { // The setting outranks the variable.
		args = append([]string{"-c", "sqlite_home=" + strconv.Quote(queueDir)}, args...)
	}
	return adapters.Headless{
		Command: a.opts.Command, Args: args, Dir: dir, Path: path,
		Env: a.opts.Env, Set: []string{"CODEX_HOME=" + h.dir, sqliteVariable + "=" + queueDir},
	}
}

// Retract implements [adapters.Retractor].
func (a *Adapter) Retract(ctx context.Context, id events.SessionID, message events.MessageID, stored events.Cursor) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	h, c, err := a.locate(id, stored)
	if err != nil {
		return err
	}
	errTaken := errors.New("the message is not in Codex's queue")
	left := h
	if i := slices.IndexFunc(c.Queue, func(p queueRow) bool { return p.Message.ID == message }); i >= 0 && c.Queue[i].Dir != h.queueDir {
		// The message is in a queue that the thread no longer uses, perhaps in another account.
		left.queueDir = c.Queue[i].Dir
		for _, other := range a.homes {
			if _, usual := other.queueSettings(); usual == left.queueDir {
				left.home = other
			}
		}
	}
	rows, _, fault := h.queuedIn(cmp.Or(left.queueDir, h.dir), id)
	if fault != "" {
		return errors.New(fault)
	}
	i := slices.IndexFunc(rows, func(row queueRow) bool { return row.Message.ID == message })
	if i < 0 {
		return errTaken
	}
	var server *server
	if left == h {
		server, _, err = a.connect(ctx, h, id)
	} else {
		server, err = a.startServer(ctx, left, "")
	}
	if err != nil {
		return err
	}
	defer server.close()
	r, err := server.call("thread/queue/delete", params{Thread: id, Row: rows[i].Row})
	if err == nil && !r.Deleted {
		return errTaken
	}
	return err
}

// Recall implements [adapters.Adapter].
func (a *Adapter) Recall(id events.SessionID, message events.Message, stored events.Cursor) (string, error) {
	h, _, err := a.locate(id, stored)
	if err != nil {
		return "", err
	}
	// The offset does not say which file the message is in, and a rewrite moves it.
	look := new(tail.Look)
	for _, other := range a.homesOf(id, h.dir) {
		for _, p := range other.filesOf(look, id, "") {
			if text, err := p.find(message.Digest); text != "" || err != nil {
				return text, err
			}
		}
	}
	return "", cmp.Or(look.Err(), fmt.Errorf("no rollout of thread %s holds the message: no turn took it, or the file was rewritten", id))
}

// find returns the text of the message that has a digest, or "".
func (p rolloutFile) find(digest events.Digest) (string, error) {
	f, done, err := p.open(tail.Position{})
	if err != nil {
		return "", err
	}
	defer done()
	for line := range f.All {
		for r := range recordsOf(line.Bytes) {
			if r.kind != kindUserMessage {
				continue
			}
			if body := adapters.Unmarked(r.asItem().body()); events.DigestOf(body) == digest {
				return body, nil
			}
		}
	}
	return "", f.Err()
}

// location is where a thread is reached: a config folder, and the folder of its queue if that is known.
type location struct {
	*home
	queueDir string
}

// locate returns the location of the thread's process, or else that of its latest file.
func (a *Adapter) locate(id events.SessionID, stored events.Cursor) (location, cursor, error) {
	c, err := driver.Decode[cursor](stored)
	if err != nil {
		return location{}, c, err
	}
	homes := a.homesOf(id, c.Home)
	if len(homes) == 0 {
		return location{}, c, fmt.Errorf("no Codex folder holds thread %s", id)
	}
	look := new(tail.Look)
	rank := func(h *home) int { return driver.Rank(h.lockOf(look, id).State == lockHeld, h.dir == c.Home) }
	at := location{home: slices.MaxFunc(homes, func(a, b *home) int { return rank(a) - rank(b) })}
	if at.dir == c.Home {
		at.queueDir = c.QueueDir
	}
	return at, c, look.Err()
}
