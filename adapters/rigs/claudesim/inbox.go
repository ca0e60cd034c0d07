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
	// headStart keeps messages from one short connection after another in
	// order, without letting a silent connection block the inbox.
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

// read never answers. It ignores a bad line, and hangs up on an oversize one.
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
			in := Peer(f.From, f.ID, f.Message.Content)
			in.Priority = f.Priority
			s.receive(in)
		}
		s.unlock()
	}
}

func (s *Session) receive(in Input) {
	switch policy, cause := s.inbound(); {
	case policy == Refuse:
		s.report(in, controlFrame{Status: "expired", Detail: "refused"})
	case policy == Hold:
		s.hold(in, cause)
	case policy != Accept && s.opts.PermissionMode == Bypassing:
		s.hold(in, HeldByMode)
	default:
		s.offer(in)
		s.pump()
	}
}

// offer queues a peer message unless the guard drops it, and reports which.
func (s *Session) offer(in Input) bool {
	queued := 0
	for _, other := range s.proc.queue {
		if other.Origin == OriginPeer {
			queued++
		}
	}
	if reason := s.proc.guard.Check(time.Now(), in, queued); reason != "" {
		s.drop(in, reason)
		return false
	}
	s.enqueue(in)
	return true
}

type dropSeries struct {
	from   string
	reason DropReason
}

// drop reports the first drop of a series at once, and the rest in one late frame.
func (s *Session) drop(in Input, reason DropReason) {
	p, series := s.proc, dropSeries{in.From, reason}
	if ids, open := p.drops[series]; open {
		p.drops[series] = append(ids, in.MessageID)
		return
	}
	p.drops[series] = nil
	s.transcript.Dropped(time.Now(), in, reason)
	s.report(in, controlFrame{Status: "dropped", DropReason: reason, DroppedIDs: []string{}})
	s.after(p.ctx, For(dropBatch), func() {
		if ids := p.drops[series]; len(ids) > 0 {
			s.report(Peer(in.From, ids[0], ""), controlFrame{Status: "dropped", DropReason: reason, DroppedIDs: ids[1:]})
		}
		delete(p.drops, series)
	})
}

// report sends a control frame, but only to a socket beside the session's own.
func (s *Session) report(in Input, f controlFrame) {
	own := s.proc.entry.Socket
	socket, ok := strings.CutPrefix(in.From, addressScheme)
	if !ok || filepath.Dir(socket) != filepath.Dir(own) {
		return
	}
	f.Type, f.Action, f.Version = "control", "peer_message_status", 1
	f.From, f.OriginalID, f.ID = addressScheme+own, in.MessageID, uuid.NewString()
	_ = post(socket, encode(f)) // a sender that is not listening never hears
}
