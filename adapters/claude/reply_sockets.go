package claude

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/socket"
	"github.com/ccbus/ccbus/events"
)

const (
	// maxFrame is the longest line that is read, in bytes. The client's own limit is 1,048,576 characters.
	maxFrame = 4 << 20
	// linger is how long a session's reply sockets outlast its process, whose last connection may still wait to be accepted.
	linger = 30 * time.Second
)

// replySockets are the sockets to which Claude Code sends the model's replies to a bus message, and its own
// reports of a hold or a refusal. Each sender has a socket, whose name tells whom a reply is for. The model may
// reply at any time, so a socket stays open while any session that was given its address has a process.
// It is safe for concurrent use.
type replySockets struct {
	adapter *Adapter
	ctx     context.Context
	stop    context.CancelFunc
	serving sync.WaitGroup

	mu sync.Mutex
	// listening holds the open sockets by path, and failed the last error in each folder.
	listening map[string]net.Listener
	failed    map[string]error
	// paths holds the latest sockets whose addresses each session was given. A resumed session needs them again.
	paths map[events.SessionID][]string
	// inUse holds the sessions whose sockets are open, each with the time to close them, or zero while it has a process.
	inUse map[events.SessionID]events.Time
	// deliveries holds each session's latest deliveries, and reports those of its reports that await an observation.
	deliveries map[events.SessionID][]sentDelivery
	reports    map[events.SessionID][]track.Report
}

func (b *replySockets) open(a *Adapter) {
	b.adapter = a
	b.ctx, b.stop = context.WithCancel(context.Background())
	b.listening, b.failed = map[string]net.Listener{}, map[string]error{}
	b.paths, b.inUse = map[events.SessionID][]string{}, map[events.SessionID]events.Time{}
	b.deliveries, b.reports = map[events.SessionID][]sentDelivery{}, map[events.SessionID][]track.Report{}
}

func (b *replySockets) close() {
	b.mu.Lock()
	b.stop()
	for path := range b.listening {
		b.closeSocket(path)
	}
	b.mu.Unlock()
	b.serving.Wait()
}

// keep holds a live session's sockets open, among them those at the given addresses.
func (b *replySockets) keep(id events.SessionID, addresses ...string) {
	var paths []string
	for _, address := range addresses {
		paths = append(paths, envelope.Socket(address))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(id, paths)
	if _, open := b.inUse[id]; !open {
		paths = b.paths[id]
	}
	b.inUse[id] = 0
	for _, path := range paths {
		b.listen(path)
	}
}

// add makes some sockets a session's latest, and drops its oldest beyond maxDeliveries.
func (b *replySockets) add(id events.SessionID, paths []string) {
	for _, path := range paths {
		list := append(slices.DeleteFunc(b.paths[id], func(p string) bool { return p == path }), path)
		extra := max(len(list)-maxDeliveries, 0)
		b.paths[id] = list[extra:]
		b.closeUnused(list[:extra])
	}
}

// release closes the sockets of a session with no process once they have lingered, and returns when that is due, or
// zero.
func (b *replySockets) release(id events.SessionID, now events.Time) events.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.deliveries, id)
	closeAt, open := b.inUse[id]
	if closeAt = cmp.Or(closeAt, now.Add(linger)); open && len(b.paths[id]) > 0 && now < closeAt {
		b.inUse[id] = closeAt
		return closeAt
	}
	delete(b.inUse, id)
	b.closeUnused(b.paths[id])
	return 0
}

// closeUnused closes those of the given sockets that no session uses.
func (b *replySockets) closeUnused(paths []string) {
	for _, path := range paths {
		used := false
		for id := range b.inUse {
			used = used || slices.Contains(b.paths[id], path)
		}
		if !used {
			b.closeSocket(path)
		}
	}
}

// closeSocket closes a socket if it is open, which also removes its file.
func (b *replySockets) closeSocket(path string) {
	if listener := b.listening[path]; listener != nil {
		_ = listener.Close() // Nothing was written through it.
		delete(b.listening, path)
	}
}

// namePrefix begins the name of every reply socket of this daemon. It differs between state folders.
func (b *replySockets) namePrefix() string {
	return fmt.Sprintf("%s%06x-", envelope.BusMark, events.DigestOf(b.adapter.opts.Home)&0xffffff)
}

// folderOf returns a socket's path without its name.
func folderOf(path string) string { return path[:strings.LastIndexAny(path, `/\`)+1] }

// address returns the address of a sender's reply socket in the folder of a session's inbox.
// The client sends its reports to no other folder.
func (b *replySockets) address(inbox string, sender events.Digest) string {
	name := b.namePrefix() + strconv.FormatUint(uint64(sender), 36)
	if socket.IsPipe(inbox) {
		return envelope.Address(folderOf(inbox) + "cc-msg-" + name)
	}
	return envelope.Address(folderOf(inbox) + name + ".sock")
}

// listen opens the socket at a path, unless it is open or is another daemon's.
// A failure is listed by problems until another attempt in the same folder succeeds.
func (b *replySockets) listen(path string) {
	_, name, own := strings.Cut(path, b.namePrefix())
	sender, err := strconv.ParseUint(strings.TrimSuffix(name, ".sock"), 36, 64)
	if !own || err != nil || b.ctx.Err() != nil || b.listening[path] != nil && !socket.Vanished(path) {
		return
	}
	b.closeSocket(path)
	listener, err := socket.Listen(path)
	if delete(b.failed, folderOf(path)); err != nil {
		b.failed[folderOf(path)] = err
		return
	}
	b.listening[path] = listener
	b.serving.Go(func() { b.accept(listener, path, events.Digest(sender)) })
}

// accept serves a listener until it is closed or fails.
func (b *replySockets) accept(listener net.Listener, path string, sender events.Digest) {
	conn, err := listener.Accept()
	for ; err == nil; conn, err = listener.Accept() {
		accepted := conn
		b.serving.Go(func() { b.serve(accepted, envelope.Address(path), sender) })
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.listening[path] == listener {
		b.closeSocket(path)
		b.failed[folderOf(path)] = err
	}
}

// problems names the folders in which a socket cannot be opened. A folder that has been removed has no inbox either.
func (b *replySockets) problems() (list []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for folder, err := range b.failed {
		if !socket.Vanished(folder) {
			list = append(list, fmt.Sprintf("no reply socket can be opened in %s, so the sessions there cannot reply to a message, or say that they hold or refuse it: %v", folder, err))
		}
	}
	return list
}

func (b *replySockets) serve(conn net.Conn, address string, sender events.Digest) {
	ctx, cancel := context.WithTimeout(b.ctx, 30*time.Second)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxFrame)
	for lines.Scan() {
		var f frame
		if json.Unmarshal(lines.Bytes(), &f) != nil {
			continue
		}
		from, known := b.adapter.registry.find(f.From)
		switch e, _ := envelope.Open(f.Message.Content); {
		case f.Type == "control":
			b.noteStatus(f, from.Session, address)
		case f.Type == "user" && known && strings.TrimSpace(e.Body) != "":
			b.adapter.Reply(from.Session, sender, events.DeriveID(string(f.ID), e.Body), e.Body)
		}
	}
}
