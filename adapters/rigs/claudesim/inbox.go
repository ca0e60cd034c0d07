package claudesim

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"
)

const (
	maxLine = 1 << 20
	// headStart is how long one connection is read before the next is accepted. It keeps the
	// messages of successive short connections in order, yet a silent one cannot block the inbox.
	headStart = time.Second
	// dropBatch is how late the drops after the first of a series are reported.
	dropBatch = 5 * time.Second
)

func (s *Session) serve(p *process) {
	for {
		conn, err := p.listener.Accept()
		if err != nil {
			return
		}
		s.awaitReading(p)
		done := make(chan struct{})
		s.work.Go(func() {
			defer close(done)
			s.read(p, conn)
		})
		select {
		case <-done:
		case <-time.After(headStart):
		}
	}
}

// StopReading leaves the inbox unread until goOn is called, as an idle process does while it is stopped.
func (s *Session) StopReading() (goOn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.proc.stopped, goOn = context.WithCancel(s.proc.ctx)
	return goOn
}

func (s *Session) awaitReading(p *process) {
	s.mu.Lock()
	stopped := p.stopped
	s.mu.Unlock()
	if stopped != nil {
		<-stopped.Done()
	}
}

// read takes frames from a connection, and never answers. It ignores a bad line, and hangs up on an oversize one.
func (s *Session) read(p *process, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(p.ctx, func() { _ = conn.Close() })()
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxLine+len("\n"))
	for lines.Scan() {
		var f Frame
		if json.Unmarshal(lines.Bytes(), &f) != nil || f.Type != "user" || f.Message.Content == "" {
			continue
		}
		s.mu.Lock()
		if p.alive() && (f.SessionID == "" || f.SessionID == s.transcript.sessionID) {
			msg := Peer(f.From, f.ID, f.Message.Content)
			msg.Priority = f.Priority
			s.receive(msg)
		}
		s.unlock()
	}
}

func (s *Session) receive(msg Message) {
	switch policy, cause := s.inbound(); {
	case policy == Refuse:
		s.report(msg, controlFrame{Status: "expired", Detail: "refused"})
	case policy == Hold:
		s.hold(msg, cause)
	case policy != Accept && s.opts.PermissionMode == Bypassing:
		s.hold(msg, HeldByMode)
	default:
		s.offer(msg)
		s.startNext()
	}
}

// offer queues a peer message unless the guard drops it, and reports whether it was queued.
func (s *Session) offer(msg Message) bool {
	queued := 0
	for _, other := range s.proc.queue {
		if other.Origin == OriginPeer {
			queued++
		}
	}
	if reason := s.proc.guard.Check(time.Now(), msg, queued); reason != "" {
		s.drop(msg, reason)
		return false
	}
	s.enqueue(msg)
	return true
}

type dropSeries struct {
	from   string
	reason DropReason
}

// drop reports the first drop of a series at once, and the rest in one late frame.
func (s *Session) drop(msg Message, reason DropReason) {
	p, series := s.proc, dropSeries{msg.From, reason}
	if ids, open := p.drops[series]; open {
		p.drops[series] = append(ids, msg.MessageID)
		return
	}
	p.drops[series] = nil
	s.transcript.Dropped(time.Now(), msg, reason)
	s.report(msg, controlFrame{Status: "dropped", DropReason: reason, DroppedIDs: []string{}})
	s.after(p.ctx, For(dropBatch), func() {
		if ids := p.drops[series]; len(ids) > 0 {
			s.report(Peer(msg.From, ids[0], ""), controlFrame{Status: "dropped", DropReason: reason, DroppedIDs: ids[1:]})
		}
		delete(p.drops, series)
	})
}

// report sends a control frame, but only to a socket beside the session's own.
func (s *Session) report(msg Message, f controlFrame) {
	own := s.proc.entry.Socket
	socket, ok := strings.CutPrefix(msg.From, addressScheme)
	if !ok || filepath.Dir(socket) != filepath.Dir(own) {
		return
	}
	f.Type, f.Action, f.Version = "control", "peer_message_status", 1
	f.From, f.OriginalID, f.ID = addressScheme+own, msg.MessageID, uuid.NewString()
	_ = sendLine(socket, encode(f)) // The sender may not be listening.
}
