package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// reserve is the room on the disk that new mail leaves for receipts to settle in.
const reserve = 2 << 20

// idOfKey maps a sender's key to a message id. A key that was used before the machine
// joined a hub, and took another name, keeps its id.
func (s *Service) idOfKey(st *projections.State, key string, more ...string) events.MessageID {
	under := func(machine bus.Machine) events.MessageID {
		return events.DeriveID(append([]string{string(machine), key}, more...)...)
	}
	if earlier, known := st.Mail(under(s.OwnName)); known && !earlier.Mail.From.Remote {
		return earlier.Mail.ID
	}
	return under(st.Machine())
}

// checkRoom refuses mail of a size while the disk is nearly full.
func (s *Service) checkRoom(size int) error {
	if free, err := s.Store.Free(); err == nil && free < reserve+2*uint64(size) {
		return bus.Errorf(bus.CodeDiskFull, "the disk is full: %s has %d KiB free, so the message was not stored", s.Store.Dir(), free>>10)
	}
	return nil
}

// newMail checks what every kind of send has.
func (s *Service) newMail(from events.Party, body string, ttl bus.Duration, notify bool) (events.BusMessage, error) {
	if err := bus.CheckBody(body); err != nil {
		return events.BusMessage{}, err
	}
	if notify && from.Session == "" {
		return events.BusMessage{}, badRequest("--notify tells the sending session, and this command runs in none; use --await-ack")
	}
	return events.BusMessage{From: from, Body: body, Notify: notify, ExpiresAt: engine.Now().Add(cmp.Or(time.Duration(ttl), s.TTL))}, nil
}

// maxPath is more than any system lets a variable hold.
const maxPath = 128 << 10

// askToWake has mail wake its session, with a PATH.
func askToWake(mail *events.BusMessage, path string) error {
	if len(path) > maxPath || strings.ContainsRune(path, 0) {
		return badRequest("the caller's PATH has a NUL byte, or is over 128 KiB")
	}
	mail.Wake, mail.Path = true, path
	return nil
}

// obstruction says why a session takes no new mail now, if it does not.
func obstruction(st *projections.State, to events.SessionID) *bus.Error {
	view, _ := st.Session(to)
	switch why, by := st.Obstruction(to); why {
	case projections.InboxSealed:
		return bus.Errorf(bus.CodeSealed, "%s was sealed by %s, and takes no mail until `ccbus unseal %s`", label(view), by.Label(), to)
	case projections.InboxFull:
		return bus.Errorf(bus.CodeInboxFull, "%s has %d messages pending, which is the limit", label(view), projections.MaxPending)
	}
	return nil
}

// repeats reports whether mail is in the log already, and refuses other mail under its id.
func repeats(st *projections.State, to events.SessionID, mail events.BusMessage) (bool, error) {
	if earlier, _, known := st.Post(mail.ID); known {
		return true, usedFor(earlier.To.String())
	}
	earlier, known := st.Mail(mail.ID)
	switch {
	case !known:
		return false, nil
	case st.Successor(earlier.Addressed) != st.Successor(to):
		return true, usedFor(string(earlier.Addressed))
	case earlier.Input.Digest != events.DigestOf(mail.Body):
		return true, otherText(mail.ID)
	}
	return true, nil
}

func usedFor(session string) error {
	return badRequest("that id was used for a message to another session, %s", session)
}

func otherText(id events.MessageID) error {
	return badRequest("that id was used for message %s, which has another text", id)
}

// store puts mail in the log, unless it is there. The log's one order decides between it and a seal.
func (s *Service) store(session bus.Session, mail events.BusMessage) (bus.Receipt, error) {
	if s.elsewhere(session.Machine) {
		return s.post(session, mail)
	}
	to := session.SessionID
	err := s.Engine.Commit(func(st *projections.State, _ events.Time) ([]events.Frame, error) {
		if stored, err := repeats(st, to, mail); stored {
			return nil, err
		}
		if err := obstruction(st, to); err != nil {
			return nil, err
		}
		return frames(to, events.MessageStored{Message: mail}), s.checkRoom(len(mail.Body))
	})
	if err != nil {
		return bus.Receipt{}, err
	}
	return s.mailReceipt(mail.ID), nil
}

func (s *Service) mailReceipt(id events.MessageID) bus.Receipt {
	return engine.Query(s.Engine, func(st *projections.State) bus.Receipt {
		if letter, known := st.Mail(id); known {
			return letter.Receipt
		}
		_, r, _ := st.Post(id)
		return r
	})
}

// Send answers send.
func (s *Service) Send(ctx context.Context, call Call, m bus.Message) (bus.Receipt, error) {
	mail, err := s.newMail(s.sender(ctx, call), m.Body, m.TTL, m.Notify)
	if err != nil {
		return bus.Receipt{}, err
	}
	s.Engine.Read(func(st *projections.State) { mail.ID = s.idOfKey(st, cmp.Or(m.ID, rand.Text())) })
	mail.NoRetry, mail.Steer, mail.ExplicitAck = m.NoRetry, m.Steer, m.ExplicitAck
	if m.Wake {
		if err := askToWake(&mail, call.Caller.Env["PATH"]); err != nil {
			return bus.Receipt{}, err
		}
	}
	to, err := s.resolve(ctx, call, m.To)
	if err != nil {
		return bus.Receipt{}, err
	}
	if !m.AwaitAck {
		return s.store(to, mail)
	}
	done, err := s.waits.begin(mail.From.Session, to.SessionID)
	if err != nil {
		return bus.Receipt{}, err
	}
	defer done()
	receipt, err := s.store(to, mail)
	if err != nil {
		return bus.Receipt{}, err
	}
	receipts, err := s.await(ctx, call, mail.From.Session, []bus.Receipt{receipt}, bus.ReceiptRequest{ReturnOnWaiting: m.ReturnOnWaiting, Timeout: m.Timeout})
	return receipts[0], err
}

// Broadcast answers broadcast.
func (s *Service) Broadcast(ctx context.Context, call Call, b bus.Broadcast) ([]bus.Receipt, error) {
	mail, err := s.newMail(s.sender(ctx, call), b.Body, b.TTL, b.Notify)
	if err != nil {
		return nil, err
	}
	mail.NoRetry, mail.Steer = b.NoRetry, b.Steer
	if err := s.sync(ctx, call, adapters.All); err != nil {
		return nil, err
	}
	targets, err := s.list(bus.Filter{All: true, Repo: b.Repo}, false)
	if err != nil {
		return nil, err
	}
	targets = slices.DeleteFunc(targets, func(v bus.Session) bool { return v.ExecutionState == bus.Gone || v.SessionID == mail.From.Session })
	if b.Repo == "" && s.sees(ctx, call) {
		targets = append(targets, s.remoteSessions(false)...)
		projections.SortByRecency(targets)
	}
	key := cmp.Or(b.ID, rand.Text())
	var ids []events.MessageID
	err = s.Engine.Commit(func(st *projections.State, _ events.Time) (list []events.Frame, _ error) {
		for _, to := range targets {
			var stored bool
			var frame events.Frame
			if to.Machine == st.Machine() {
				mail.ID = s.idOfKey(st, key, string(to.SessionID))
				stored, err = repeats(st, to.SessionID, mail)
				frame = engine.Frame(to.SessionID, storedOrTurnedAway(st, to.SessionID, mail)...)
			} else {
				mail.ID = s.idOfKey(st, key, to.Address())
				stored, err = repeatsPost(st, addressOf(to), mail)
				frame = engine.Frame(events.BusSession, s.postedOrTurnedAway(st, to, mail)...)
			}
			if ids = append(ids, mail.ID); err != nil {
				return nil, err
			} else if !stored {
				list = append(list, frame)
			}
		}
		return list, s.checkRoom(len(list) * len(mail.Body))
	})
	if err != nil {
		return nil, err
	}
	receipts := []bus.Receipt{}
	for _, id := range ids {
		receipts = append(receipts, s.mailReceipt(id))
	}
	return receipts, nil
}

// storedOrTurnedAway gives mail a receipt even where the inbox is closed. Its sender is told by that alone.
func storedOrTurnedAway(st *projections.State, to events.SessionID, mail events.BusMessage) []events.Event {
	list := []events.Event{events.MessageStored{Message: mail}}
	if err := obstruction(st, to); err != nil {
		list = append(list, turnAway(mail.ID, err)...)
	}
	return list
}

// turnAway returns what ends mail for a cause, unless that is nil.
func turnAway(id events.MessageID, cause error) []events.Event {
	if cause == nil {
		return nil
	}
	reason := events.ReasonRefused
	if errors.Is(cause, bus.ErrSealed) {
		reason = events.ReasonSealed
	}
	return []events.Event{events.Nacked{ID: id, Reason: reason, Detail: cause.Error()}, events.NoticeSettled{ID: id}}
}

// Reply passes on what a session said to the sender of its mail: on the receipt, and
// as mail if the sender is a session.
func (s *Service) Reply(from events.SessionID, to events.Digest, id events.MessageID, text string) {
	text = events.CutReply(text)
	err := s.Engine.Commit(func(st *projections.State, now events.Time) ([]events.Frame, error) {
		original, known := st.LastMailFrom(from, to)
		if !known {
			return nil, fmt.Errorf("%s has had no mail from that sender", from)
		}
		list := frames(original.Receipt.SessionID, events.Replied{ID: original.Mail.ID, Text: text})
		replier, _ := st.Session(from)
		mail := events.BusMessage{ID: id, From: events.Party{Name: string(replier.Name), Session: from, Machine: st.Machine()}, Body: text, ExpiresAt: now.Add(s.TTL)}
		sender := original.Mail.From
		var frame events.Frame
		if sender.Remote && sender.Session != "" {
			frame = engine.Frame(events.BusSession, s.postedOrTurnedAway(st, bus.Session{Machine: sender.Machine, SessionID: sender.Session}, mail)...)
		} else if to, here := st.Session(st.Successor(sender.Session)); here {
			frame = engine.Frame(to.SessionID, storedOrTurnedAway(st, to.SessionID, mail)...)
		}
		if _, repeated := st.Mail(id); repeated || frame.Session == "" {
			return list, nil
		}
		// The replier waits for no receipt, so if this is turned away it gets a notice.
		frame.Events = frame.Events[:min(len(frame.Events), 2)]
		return append(list, frame), nil
	})
	if err != nil {
		s.Logger.Warn("cannot pass a reply on", "session", from, "cause", err)
	}
}
