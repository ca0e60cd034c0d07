package projections_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// id returns the message that a scenario calls by a name.
func (s *scenario) id(name string) events.MessageID {
	for id, known := range s.names {
		if known == name {
			return id
		}
	}
	return events.MessageID(name)
}

// recipient is a session of this machine, or with NAME@MACHINE one of another.
func (s *scenario) recipient(name string, w words) projections.Recipient {
	id, machine, remote := strings.Cut(name, "@")
	if !remote {
		view, _ := s.state.Session(events.SessionID(id))
		return projections.Recipient{Session: view}
	}
	to := projections.Recipient{Session: bus.Session{SessionID: events.SessionID(id), Machine: events.Machine(machine), IsSealed: w.has("sealed"), ExecutionState: bus.Idle}}
	if to.Route = events.Route(w.get("route")); w.has("unreachable") {
		to.Unreachable = projections.NoHub(to.Machine)
	}
	return to
}

func (s *scenario) disk() projections.Disk {
	if s.world["disk"] == "full" {
		return projections.Disk{Dir: "/store", Free: 1 << 20}
	}
	return projections.Disk{}
}

func (s *scenario) receipt(name string) bus.Receipt {
	r, err := projections.OnlyReceipt(s.id(name), s.state.Find(s.id(name), false))
	must(s.t, err)
	return r
}

func (s *scenario) span(w words, key string) bus.Duration {
	return bus.Duration(s.duration(cmp.Or(w.get(key), "0s")))
}

// call makes a request as the daemon would. Its first word is the target, by=SESSION names
// the caller, on=MACHINE its machine, and key=KEY makes it a repeat of an earlier request with that key.
func (s *scenario) call(verb string, w words) {
	s.calls++
	by := events.Party{Name: cmp.Or(w.get("by"), "person"), Session: events.SessionID(w.get("by")), Machine: "here", Remote: w.has("member")}
	if on := w.get("on"); on != "" {
		by.Machine, by.Remote = events.Machine(on), true
	}
	call := projections.Call{Verb: projections.Verb(verb), Key: events.RequestKey(cmp.Or(w.get("key"), fmt.Sprint(s.calls))), By: by}
	switch verb {
	case "configure":
		s.decide(projections.Configure{StallAfter: events.MillisOf(time.Duration(s.span(w, "stall"))), TTL: events.MillisOf(time.Duration(s.span(w, "ttl"))), AdoptPeerMessages: w.has("adopt"), AcceptFrom: []events.Machine{events.Machine(w.get("accept"))},
			TasksFrom: machineList(w.get("tasks")), Agents: s.state.Settings.Agents})
	case "send":
		m := bus.Message{ID: w.get("id"), Body: cmp.Or(w.get("text"), w[1]), TTL: s.span(w, "ttl"), Notify: w.has("notify"), Wake: w.has("wake"), Agent: events.AgentName(w.get("agent")), NoRetry: w.has("no-retry"), ExplicitAck: w.has("explicit")}
		if w.has("empty") {
			m.Body = " "
		}
		s.decide(projections.Send{ID: s.id(w[1]), Message: m, From: by, To: s.recipient(w[0], w), Disk: s.disk()})
	case "wake":
		if s.decide(projections.RequestWake{Session: events.SessionID(w[0]), Path: w.get("path"), Agent: events.AgentName(w.get("agent")), Member: events.Machine(w.get("on"))}) {
			answer := s.state.Waking(events.SessionID(w[0]))
			s.printf("waking=%t with %d: %s", answer.IsWaking, len(answer.Receipts), answer.Detail)
		}
	case "broadcast":
		b := projections.Broadcast{Request: bus.Broadcast{ID: w.get("id"), Body: w[1]}, From: by, Disk: s.disk()}
		for name := range strings.SplitSeq(w[0], ",") {
			if to := s.recipient(name, w); s.state.TakesBroadcast(to.Session, by) {
				b.To, b.IDs = append(b.To, to), append(b.IDs, s.state.BroadcastID("key", to.Session))
				s.names[b.IDs[len(b.IDs)-1]] = "copy"
			}
		}
		s.decide(b)
	case "resend":
		r := s.receipt(w[0])
		s.names[projections.ResendID(r)] = w[0] + "-again"
		s.away(r.MessageID)
		to := projections.Recipient{Session: s.state.Current(r.SessionID)}
		if r.Machine != "here" {
			to = s.recipient(r.Address(), w)
		}
		if w.get("to") != "" {
			to = s.recipient(w.get("to"), w)
		}
		s.decide(projections.Resend{Receipt: r, Recalled: s.recalled(), By: by, To: to, Disk: s.disk(), Elsewhere: w.get("to") != ""})
	case "move":
		s.move(call.Key, by, w)
	case "redirect":
		s.redirect(call.Key, w)
	case "hand-back":
		s.decide(projections.ResendHandBack{Receipt: s.receiptsNamed(w[0])[0], By: by, Key: call.Key})
	case "touch":
		var r bus.Receipt
		if w.get("id") != "" {
			r = s.receipt(w.get("id"))
		}
		s.printf("%v", s.state.CheckHandsOffTask(by, s.recipient(w.get("session"), w).Session, r))
	case "reply":
		sender := events.Party{Session: events.SessionID(w[1])}
		s.decide(projections.Reply{ID: s.id(w[2]), From: events.SessionID(w[0]), Key: sender.Key(), Text: w[2]})
	case "forget":
		if w.has("session") {
			s.decide(projections.Forget{Session: s.state.Current(events.SessionID(w[0]))})
		} else {
			s.decide(projections.Forget{Receipts: []bus.Receipt{s.receipt(w[0])}})
		}
	case "seen":
		s.decide(projections.Seen{Session: by.Session, Receipts: []bus.Receipt{s.receipt(w[0])}})
	case "cancel", "dismiss":
		call.Receipt, call.Request = s.receipt(w[0]), bus.MessageRequest{}
		if call.Receipt.Machine != "here" && !s.state.DecidesHere(call.Verb, call.Receipt) {
			s.printf("goes to its owner")
			return
		}
		s.decide(call)
	case "ack":
		call.Receipt, call.Request = s.receipt(w[0]), bus.AckRequest{Reply: w.get("reply")}
		s.decide(call)
	case "nack":
		call.Receipt, call.Request = s.receipt(w[0]), bus.NackRequest{Reason: w.get("reason"), Question: w.get("question")}
		s.decide(call)
	case "seal", "unseal":
		call.Session, call.Request = events.SessionID(w[0]), bus.SessionRequest{}
		s.decide(call)
	case "claim":
		if pid, err := strconv.Atoi(w.get("pid")); err == nil {
			parent, _ := strconv.Atoi(w.get("parent"))
			request := bus.ClaimRequest{Name: events.ClaimName(w[0]), Wait: w.has("wait"), Process: &bus.Process{PID: pid, Program: "script", Start: w.get("start")}}
			if s.decide(projections.TakeClaimForProcess{Request: request, Process: events.Process{PID: pid}, Ancestors: []int{parent}}) {
				s.printf("token=%d", s.state.Claim(request.Name).Token)
			}
			return
		}
		s.decide(projections.TakeClaim{Name: events.ClaimName(w[0]), Session: by.Session})
	case "release":
		pid, _ := strconv.Atoi(w.get("pid"))
		call.Session, call.Request = by.Session, bus.ReleaseRequest{Name: events.ClaimName(w[0]), PID: pid, Force: w.has("force")}
		if s.decide(call) {
			s.printf("released=%t", s.state.Answer(call).(bus.Released).Released)
		}
	default:
		s.callBarrier(verb, call.Key, by, w)
	}
}

// waitingBarrier is a request that waits for its barrier's result.
type waitingBarrier struct {
	session events.SessionID
	id      events.BarrierID
	hold    bool
}

func (s *scenario) callBarrier(verb string, key events.RequestKey, by events.Party, w words) {
	b := waitingBarrier{events.SessionID(w[0]), events.BarrierID(cmp.Or(w.get("id"), "b")), w.has("hold")}
	pid, _ := strconv.Atoi(w.get("pid"))
	request := bus.BarrierRequest{ID: b.id, Final: w.get("final"), Expect: w.get("expect"), RequirePushed: w.has("pushed"), RequireClean: w.has("clean"), Hold: b.hold, Timeout: s.span(w, "timeout")}
	if w.get("final") != "" && s.id("final-"+string(b.id)) == events.MessageID("final-"+b.id) {
		s.names[events.DeriveID("barrier", string(b.id), string(key))] = "final-" + string(b.id)
	} else {
		s.names[events.DeriveID("barrier", string(b.id), string(key))] = "final-" + string(b.id) + "-" + string(key)
	}
	var waits bool
	switch to := s.recipient(w[0], w); {
	case verb == "barrier" && to.Machine != "here":
		if s.decide(projections.RequestRemoteBarrier{On: projections.AddressOf(to.Session), Request: request, By: by, Caller: events.Process{PID: pid}, Key: key}) {
			s.printf("awaits %v", s.state.AwaitedBy(b.id))
		}
	case verb == "barrier":
		raise := projections.RaiseBarrier{Session: b.session, Request: request, By: by, Caller: events.Process{PID: pid}, Key: key, Run: cmp.Or(w.get("run"), "1"), Disk: s.disk()}
		if awaited := w.get("awaited"); awaited != "" {
			raise.Awaited = []events.MessageID{s.id(awaited)}
		}
		waits = s.decide(raise)
	case verb == "conclude":
		b.hold = false
		waits = s.decide(projections.ConcludeBarrier{Session: b.session, ID: b.id, By: by, KeepSeal: w.has("keep")})
	case verb == "give-up":
		s.decide(projections.GiveUpBarrier{Session: b.session, ID: b.id, By: by, Run: w.get("run"), Failure: w.get("failure")})
	case verb == "caller-ends":
		s.decide(projections.CallerEnded{PID: pid})
	case verb == "unreadable":
		for _, e := range entities(s.state) {
			if e.Session() == b.session {
				s.decide(projections.Unreadable{Entity: e, Cause: errors.New("permission denied")})
			}
		}
	default:
		s.t.Fatalf("unknown request %q", verb)
	}
	if waits && !slices.Contains(s.barriers, b) {
		s.barriers = append(s.barriers, b)
		s.answerBarriers()
	}
}

// answerBarriers prints where each waiting barrier stands, and forgets those that have their answer.
func (s *scenario) answerBarriers() {
	s.barriers = slices.DeleteFunc(s.barriers, func(b waitingBarrier) bool {
		name := "barrier " + string(b.id)
		p := s.state.BarrierProgress(b.session, b.id, b.hold)
		switch r := p.Result; {
		case p.Err != nil:
			s.printf("%s: error: %v", name, p.Err)
		case p.Done && r.OK:
			s.printf("%s: passes on %s gen=%d%s%s%s", name, r.SessionID, r.Generation, word(r.Repeated, "repeated"), word(r.Head != "", "head=%s", r.Head), word(r.Reply != "", "reply=%s", r.Reply))
		case p.Done:
			s.printf("%s: fails (%s): %s", name, r.Reason, r.Detail)
		case p.WaitsFor != "":
			s.show(name, p.WaitsFor)
		}
		if p.Done {
			delete(s.shown, name)
		}
		return p.Done
	})
}

func (s *scenario) failure(key string) error {
	if s.world[key] == "fails" {
		return errors.New("the " + key + " failed")
	}
	return nil
}

func (s *scenario) recalled() projections.Recalled {
	return projections.Recalled{Text: "recalled", Failure: s.failure("recall")}
}

// finish gives the effect that started last its result. The command "world KEY=VALUE" says how effects go.
func (s *scenario) finish(w words) {
	effect := s.running[len(s.running)-1]
	s.running = s.running[:len(s.running)-1]
	switch e := effect.(type) {
	case projections.Deliver:
		if err := s.failure("write"); err != nil {
			s.decide(projections.NotDelivered{Delivery: e.Delivery, Cause: err})
		}
	case projections.Wake:
		s.decide(projections.WakeEnded{Delivery: e.Delivery, Failure: s.failure("wake"), Delivered: s.failure("wake") == nil, LetGo: w.has("stopping"), Stopping: w.has("stopping")})
	case projections.Ping:
		s.decide(projections.Pinged{Session: e.Session})
	case projections.Retract:
		s.decide(projections.Retracted{Retract: e, Failure: s.failure("retraction")})
	case projections.Recall:
		s.names[projections.ResendID(e.Receipt)] = string(e.Receipt.MessageID) + "-again"
		s.decide(projections.Adopt{Receipt: e.Receipt, Recalled: s.recalled(), Disk: s.disk()})
	case projections.SendAlert:
		s.sendAlert(e)
	case projections.Inspect:
		result := projections.Inspected{Inspect: e, Head: s.world["head"], Failure: s.failure("git")}
		if count, err := strconv.Atoi(s.world["unpushed"]); err == nil {
			result.Unpushed = &count
		}
		if count, err := strconv.Atoi(s.world["dirty"]); err == nil && e.CountDirty {
			result.Dirty = &count
		}
		s.decide(result)
	case projections.LiftRemoteBarrier:
		result := projections.RemoteBarrierLifted{LiftRemoteBarrier: e, Result: bus.BarrierResult{OK: w.has("ok")}}
		if w.has("unreachable") {
			result.Failure = projections.NoHub(e.On.Machine)
		}
		s.decide(result)
	}
}

// ping is answered at once, unless the world has process=stopped or ping=fails. A stopped process
// misses a short ping, and a long one runs until "finish".
func (s *scenario) ping(e projections.Ping) {
	switch {
	case s.world["process"] != "stopped":
		s.decide(projections.Pinged{Session: e.Session, Failure: s.failure("ping")})
	case e.Terms().Limit.Std() < time.Minute:
		s.decide(projections.Pinged{Session: e.Session, Failure: errors.New("no answer"), TimedOut: true})
	default:
		s.printf("%s %s", since(s.now.Std()), e.Terms().ID)
		s.running = append(s.running, e)
	}
}

// hub passes on what the machine "there" says or sends.
func (s *scenario) hub(what string, w words) {
	switch what {
	case "reports":
		r := s.receipt(w[0])
		r.Revision, _ = strconv.ParseUint(w.get("rev"), 10, 64)
		r.History = []bus.Change{{At: projections.TimeOf(s.now), State: bus.ReceiptState(w[1]), Reason: events.Reason(w.get("reason"))}}
		r.IsUnanswered, r.Detail = w.has("unanswered"), bus.Text(w.get("detail"))
		r.ResentAs, r.MovedTo = events.MessageID(w.get("as")), events.SessionID(w.get("to"))
		proofs := projections.Proofs{}
		if text := w.get("text"); text != "" {
			proofs[r.MessageID] = events.DigestOf(text)
		}
		s.decide(projections.OwnerReports{Owner: events.Machine(cmp.Or(w.get("from"), "there")), Receipts: []bus.Receipt{r}, Proofs: proofs})
	case "hands-back":
		s.handsBack(w)
	case "route":
		s.decide(projections.Routes{"there": events.Route(w[0])})
	case "departs":
		s.decide(projections.Depart{Owner: "there", Route: events.Route(w[0])})
	case "stores":
		s.decide(projections.StoredInHub{s.id(w[0])})
	case "locates":
		r := s.receipt(w[0])
		s.printf("location=%s unanswered=%t: %s", r.Location, r.IsUnanswered, r.Detail)
	case "acted":
		s.decide(projections.RemoteCommandRan(w[0]))
	case "verdicts":
		for _, b := range s.state.Barriers(bus.BarriersRequest{}, s.now) {
			s.printf("%s: %s %s %s", b.ID, b.State, b.Reason, b.Detail)
		}
	case "forgets":
		s.decide(projections.Abandon{Owner: "there", IDs: []events.MessageID{s.id(w[0])}, Cause: projections.OwnerForgot})
	case "sends":
		from := events.Party{Name: "person", Machine: events.Machine(cmp.Or(w.get("from"), "there")), Remote: true}
		c := projections.Receive{
			To: events.SessionID(w[0]), TTL: s.duration(cmp.Or(w.get("ttl"), "1h")), Disk: s.disk(),
			Message: events.BusMessage{ID: s.id(w[1]), From: from, Body: cmp.Or(w.get("text"), w[1]), Wake: w.has("wake"), Agent: events.AgentName(w.get("agent")), MovedFrom: events.SessionID(w.get("moved"))},
		}
		if s.decide(c) {
			r := s.state.Received(c, s.now)
			s.printf("answers %s: %s", receiptWords(r), r.Detail)
		}
	case "ends":
		s.decide(projections.EndRemoteBarrier{ID: events.BarrierID(w[0]), OwnerAnswered: w.has("answered"), Result: bus.BarrierResult{OK: w.has("ok")}})
	case "revokes":
		s.decide(projections.MemberRevoked{Machine: events.Machine(w[0]), Key: cmp.Or(w.get("key"), w[0]), Replaced: w.has("replaced")})
	case "awaited":
		s.decide(projections.AwaitRoster{})
	case "heard":
		s.decide(projections.RosterHeard{})
	case "leave":
		s.decide(projections.LeaveHub{})
	default:
		s.t.Fatalf("unknown news %q", what)
	}
}
