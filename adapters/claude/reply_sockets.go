package claude

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"maps"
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

// maxFrame is the most that the client itself takes: 1,048,576 characters.
const maxFrame = 4 << 20

// replySockets are the sockets on which clients answer the bus. Each sender has its own, so
// that a reply names its addressee. They are safe for concurrent use.
type replySockets struct {
	adapter *Adapter
	ctx     context.Context
	stop    context.CancelFunc
	serving sync.WaitGroup

	mu sync.Mutex
	// listening holds the open sockets by their paths, and failed says why others are not open.
	listening map[string]net.Listener
	failed    map[string]error
	// deliveries holds the latest letters of each session, and heard its answers that are not observed yet.
	deliveries map[events.SessionID][]sentDelivery
	reports    map[events.SessionID][]statusReport
}

func (b *replySockets) open(a *Adapter) {
	b.adapter = a
	b.ctx, b.stop = context.WithCancel(context.Background())
	b.listening, b.failed = map[string]net.Listener{}, map[string]error{}
	b.deliveries, b.reports = map[events.SessionID][]sentDelivery{}, map[events.SessionID][]statusReport{}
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

func (b *replySockets) closeSocket(path string) {
	_ = b.listening[path].Close() // Nothing was written through it.
	delete(b.listening, path)
}

// daemonRun names this run of the daemon.
func (b *replySockets) daemonRun() track.DaemonRun {
	return track.DaemonRun(b.adapter.opened.UnixNano())
}

// namePrefix is in the name of this daemon's inboxes.
func (b *replySockets) namePrefix() string {
	return fmt.Sprintf("%s%06x-", envelope.BusMark, events.DigestOf(b.adapter.opts.Home)&0xffffff)
}

// folderOf returns a socket's path up to its name.
func folderOf(path string) string { return path[:strings.LastIndexAny(path, `/\`)+1] }

// address returns a sender's inbox beside a session's own. The client answers nowhere else.
func (b *replySockets) address(beside string, sender events.Digest) string {
	name := b.namePrefix() + strconv.FormatUint(uint64(sender), 36)
	if socket.IsPipe(beside) {
		return envelope.Address(folderOf(beside) + "cc-msg-" + name)
	}
	return envelope.Address(folderOf(beside) + name + ".sock")
}

// listen opens an inbox of this daemon's, unless it is open. A failure is among
// the problems until another try in that folder succeeds.
func (b *replySockets) listen(address string) error {
	path := envelope.Socket(address)
	_, name, own := strings.Cut(path, b.namePrefix())
	sender, err := strconv.ParseUint(strings.TrimSuffix(name, ".sock"), 36, 64)
	b.mu.Lock()
	defer b.mu.Unlock()
	if !own || err != nil || b.ctx.Err() != nil {
		return err
	}
	if b.listening[path] != nil {
		if !socket.Vanished(path) {
			return nil
		}
		b.closeSocket(path)
	}
	listener, err := socket.Listen(path)
	if delete(b.failed, folderOf(path)); err != nil {
		b.failed[folderOf(path)] = err
		return err
	}
	b.listening[path] = listener
	b.serving.Go(func() { b.accept(listener, path, events.Digest(sender)) })
	return nil
}

// accept serves a listener until it is closed, or fails.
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

// problems names the folders in which an inbox cannot be opened. One that has gone has no client in it either.
func (b *replySockets) problems() (list []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, folder := range slices.Sorted(maps.Keys(b.failed)) {
		if !socket.Vanished(folder) {
			list = append(list, fmt.Sprintf("no reply socket can be opened in %s, so the sessions there cannot reply to mail, or say that they hold or refuse it: %v",
				folder, b.failed[folder]))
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
			b.adapter.host.Reply(from.Session, sender, events.DeriveID(string(f.ID), e.Body), e.Body)
		}
	}
}
