package projections_test

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// words are a command's arguments: plain ones, and KEY=VALUE.
type words []string

func (w words) has(word string) bool { return slices.Contains(w, word) }

func (w words) get(key string) string {
	for _, word := range w {
		if value, ok := strings.CutPrefix(word, key+"="); ok {
			return value
		}
	}
	return ""
}

func (s *scenario) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	must(s.t, err)
	return d
}

// after returns the time that KEY=DURATION gives, or zero.
func (s *scenario) after(w words, key string) events.Time {
	if w.get(key) == "" {
		return 0
	}
	return s.now.Add(s.duration(w.get(key)))
}

// run carries out a command. Most are a session and what happens to it in one frame,
// with ";" between the events; "history" or "gap" in front marks the frame.
func (s *scenario) run(command words) {
	s.now++
	switch command[0] {
	case "wait":
		s.doWhatIsDue(s.now.Add(s.duration(command[1])))
	case "jump":
		s.now = s.now.Add(s.duration(command[1]))
	case "prune":
		s.decide(projections.Prune{Before: s.now.Add(-s.duration(command[1]))})
	case "receipts":
		for _, r := range s.state.Receipts(events.SessionID(command[1])) {
			s.printf("%s gen=%d %s: %s", s.short(r.MessageID), r.Generation, receiptWords(r), cmp.Or(r.Detail, "-"))
		}
	case "metrics":
		s.printMetrics(command[1:])
	case "tokens":
		s.printTokens(events.SessionID(command[1]), command[2:])
	case "previews":
		for _, r := range s.state.Receipts(events.SessionID(command[1])) {
			s.printf("%s: %q", s.short(r.MessageID), r.Preview)
		}
	case "folders":
		s.watchFolders(command[1:])
	case "follow", "next", "inbox":
		s.showMove(command[0], command[1])
	case "wake-profiles":
		s.setProfiles(command[1:])
	case "dismiss-damage":
		s.decide(projections.DismissDamage{})
	case "claims":
		for _, c := range s.state.Claims() {
			s.printf("%s token=%d %s %s", c.Name, c.Token, c.SessionID, c.ExecutionState)
		}
		for _, c := range s.state.ClaimsElsewhere() {
			s.printf("%s on %s token=%d %s %s", c.Name, c.Home, c.Token, c.SessionID, c.ExecutionState)
		}
	case "bid":
		s.bid(command[1], command[2:])
	case "home":
		s.home(command[1], command[2:])
	case "problems":
		s.printf("%q", s.state.Health().Problems)
	case "admits":
		s.printf("%t", s.state.Admit(events.SessionID(command[1]), s.message(command[2:])).Admit)
	case "call":
		s.call(command[1], command[2:])
	case "ask":
		s.ask(command[1], command[2:])
	case "world":
		for _, pair := range command[1:] {
			key, value, _ := strings.Cut(pair, "=")
			s.world[key] = value
		}
	case "unreadable", "readable":
		id := events.SessionID(command[1])
		reading := projections.Reading{Frame: events.Frame{Session: id}}
		if _, reading.From = s.state.Cursor(id); command[0] == "unreadable" {
			reading.Failure = errors.New("its files cannot be read")
		}
		s.decide(projections.Observe{reading})
	case "alerts":
		s.alerts(command[1], command[2:])
	case "profiles":
		s.profiles(command[1:])
	case "task":
		s.task(command[1], command[2:])
	case "secrets":
		s.printSecrets()
	case "finish":
		s.finish(command[1:])
	case "restart":
		s.running, s.barriers = nil, nil
		s.decide(projections.Restarted{})
	case "hub":
		s.hub(command[1], command[2:])
	default:
		frame := events.Frame{History: command[0] == "history", Client: events.Claude}
		if command[0] == "gap" {
			frame.Seq = 1
		}
		if frame.History || frame.Seq > 0 {
			command = command[1:]
		}
		frame.Session = events.SessionID(command[0])
		for part := range strings.SplitSeq(strings.Join(command[1:], " "), ";") {
			w := strings.Fields(part)
			frame.Events = append(frame.Events, s.event(frame.Session, w[0], w[1:]))
		}
		frame.Seq, frame.At = frame.Seq+s.state.Seq(frame.Session)+1, s.now
		s.commit(frame)
	}
}

// message is the latest attempt of a bus message, or else a prompt whose text is its id.
func (s *scenario) message(w words) events.Message {
	in := events.Message{ID: s.id(w[0]), Was: events.MessageID(w.get("was")), Source: events.FromUser, At: cmp.Or(s.after(w, "at"), s.now)}
	in.Preview = cmp.Or(w.get("text"), w[0])
	in.Digest = events.DigestOf(in.Preview)
	if stored, known := s.state.Receipt(in.ID); known {
		in.Source, in.Attempt = events.FromBus, stored.Attempts
	}
	if attempt, err := strconv.Atoi(w.get("attempt")); err == nil {
		in.Attempt = attempt
	}
	for _, source := range []events.Source{events.FromPeer, events.FromClient} {
		if w.has(string(source)) {
			in.Source = source
		}
	}
	return in
}

func (s *scenario) presence(id events.SessionID, activity events.Activity, w words) events.Event {
	if s.started[id] == 0 || w.has("resumed") {
		s.started[id] = s.now
	}
	p := events.Presence{Liveness: events.Alive, Evidence: "it is alive", PID: 1, Started: s.started[id], Activity: activity, Background: w.has("background")}
	p.Queued, _ = strconv.Atoi(w.get("queued"))
	p.Inbox = events.Inbox{Eager: w.has("eager"), Durable: w.has("durable"), Retractable: w.has("durable"), Gate: events.Gate(w.get("gate")), Refill: 2000}
	if w.has("menu") {
		p.Wait.Kind = events.WaitLimitMenu
	}
	p.Unrecorded, p.LostUntil, p.IdleSince = w.has("unrecorded"), s.after(w, "lost"), s.after(w, "rested")
	p.Inbox.Burst, _ = strconv.Atoi(w.get("burst"))
	return events.PresenceChanged{Presence: p}
}

func (s *scenario) event(id events.SessionID, verb string, w words) events.Event {
	first := events.MessageID(append(w, "")[0])
	switch verb {
	case "idle", "busy", "blocked", "delegating":
		return s.presence(id, events.Activity(verb), w)
	case "ended", "parked":
		p := events.Presence{Liveness: events.Liveness(verb), Evidence: "it has " + verb, Unresumable: w.has("deleted"), Inbox: events.Inbox{Durable: w.has("durable"), Retractable: w.has("durable")}}
		p.MovedTo, p.Background = events.SessionID(w.get("to")), w.has("background")
		p.QueueUnread = w.has("unread")
		if p.MovedTo != "" {
			s.started[p.MovedTo] = s.started[id]
		}
		return events.PresenceChanged{Presence: p}
	case "prompt":
		e := s.presence(id, events.Blocked, w).(events.PresenceChanged)
		e.Presence.Wait = events.Wait{Kind: events.WaitKind(first), Tool: w.get("tool"), Preview: w.get("text"), Since: cmp.Or(s.after(w, "at"), s.now)}
		return e
	case "called":
		return events.Described{Profile: events.Profile{Name: w[0], NameIsPublic: true, Account: events.Stay{Dir: w.get("in")}}}
	case "titled":
		return events.Described{Profile: events.Profile{Name: w[0], Title: w[0]}}
	case "unknown":
		return events.PresenceChanged{}
	case "send":
		return events.MessageStored{Message: events.BusMessage{
			ID: first, Body: w[0], From: events.Party{Session: events.SessionID(w.get("from"))}, ExpiresAt: s.after(w, "ttl"),
			NoRetry: w.has("no-retry"), Steer: w.has("steer"), ExplicitAck: w.has("explicit"), Wake: w.has("wake"), Notify: w.has("notify"),
			ResendOf: events.MessageID(w.get("resend")),
		}}
	case "hold":
		return events.MessageHeld{Message: s.message(w)}
	case "queue":
		return events.MessageQueued{Message: s.message(w)}
	case "take":
		return events.MessageTaken{Message: s.message(w), Turn: w.turn()}
	case "used":
		return s.tokensUsed(w)
	case "lose":
		return events.MessageLost{Message: s.message(w), Reason: events.Reason(w[1])}
	case "tell":
		return events.PeerSent{Message: s.message(w), To: events.SessionID(w[1])}
	case "bounce":
		return events.DeliveryFailed{ID: first, Detail: "refused connection"}
	case "start":
		return events.TurnStarted{At: s.after(w, "at"), Continues: w.has("continues"), Turn: w.turn()}
	case "end":
		return events.TurnEnded{
			At: cmp.Or(s.after(w, "at"), s.now), Outcome: events.Outcome(first), ResetsAt: s.after(w, "reset"), Reply: w.get("reply"), Incurable: w.has("incurable"), Background: w.has("background"),
			Denied: w.get("denied"), Exited: w.has("restarts"), Restarts: w.has("restarts"), Only: w.turn(),
		}
	case "active":
		return events.Active{At: cmp.Or(s.after(w, "at"), s.now)}
	case "grew":
		return events.Grew{Growth: events.Growth{Bytes: int64(s.now), At: cmp.Or(s.after(w, "at"), s.now)}}
	case "armed":
		return events.ContinueArmed{}
	case "disarmed":
		return events.ContinueOff{}
	case "ack":
		return events.Confirmed{ID: first, Reply: w.get("reply")}
	case "nack":
		return events.Nacked{ID: s.id(w[0]), Reason: events.Reason(w[1]), Detail: w.get("detail")}
	case "dismiss":
		return events.Dismissed{ID: first}
	case "clear":
		s.started[events.SessionID(first)] = s.started[id]
		return events.Superseded{By: events.SessionID(first)}
	case "continue":
		return events.Superseded{By: events.SessionID(first), Continues: true}
	case "rewritten":
		return events.Damaged{Damage: events.Damage{Rewrites: 1}}
	case "rescan":
		return events.Rescanned{Pruned: s.after(w, "pruned")}
	case "seal":
		return events.Sealed{}
	case "unseal":
		return events.Unsealed{}
	case "barrier":
		// This is how the first release logged a barrier.
		return events.BarrierRaised{ID: "b"}
	case "lift":
		return events.BarrierEnded{ID: "b", Succeeded: w.has("held")}
	case "claim":
		return events.Claimed{Name: events.ClaimName(first), Token: s.state.Token + 1}
	case "release":
		return events.Released{Name: events.ClaimName(first)}
	case "newer":
		return events.Unknown{Kind: events.Kind(first), Fields: []byte{0x80}}
	case "in", "quota":
		return s.accountEvent(verb, w)
	case "named":
		return events.Described{Profile: events.Profile{Name: w[0], Cwd: "/" + w[0], Branch: w.get("branch")}}
	}
	s.t.Fatalf("unknown verb %q", verb)
	return nil
}
