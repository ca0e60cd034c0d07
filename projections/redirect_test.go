package projections_test

import (
	"cmp"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// destination is recipient. With takes=nothing or takes=mail, the heartbeat of its machine says that this one lacks a right.
func (s *scenario) destination(name string, w words) projections.Destination {
	to := projections.Destination{Recipient: s.recipient(name, w)}
	if takes := w.get("takes"); takes != "" {
		to.Heard.State = projections.HeartbeatUp
		if takes == "mail" {
			to.Heard.AcceptFrom = []bus.Machine{bus.Everyone}
		}
	}
	return to
}

// away returns the id that a message has once it has moved to another machine. Its name gains a >.
func (s *scenario) away(id events.MessageID) events.MessageID {
	next := events.DeriveID("moved away", string(id))
	s.names[next] = s.short(id) + ">"
	return next
}

func (s *scenario) receiptsNamed(names string) (list []bus.Receipt) {
	for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == ',' }) {
		list = append(list, s.receipt(name))
		s.away(list[len(list)-1].MessageID)
	}
	return list
}

// redirect serves "call redirect TO ids=A,B" or "call redirect TO from=SESSION@MACHINE", which is a move's first step, or with "resend" a resend's.
func (s *scenario) redirect(key events.RequestKey, w words) {
	c := projections.Redirect{Key: key, Receipts: s.receiptsNamed(w.get("ids")), From: s.recipient(w.get("from"), w).Session, To: s.destination(w[0], w), Resend: w.has("resend")}
	if ids := s.state.Redirected(c); s.decide(c) {
		var asked, arrived []string
		for _, id := range s.state.NotSentOn(ids) {
			asked = append(asked, s.short(id))
		}
		for _, r := range s.state.RedirectAnswer(c, ids) {
			arrived = append(arrived, s.short(r.MessageID))
		}
		s.printf("asks for %v, and has sent on %v", asked, arrived)
	}
}

// handsBack serves "hub hands-back A,B", in which the machine "there" reports that. With ran, a turn has had them.
func (s *scenario) handsBack(w words) {
	list := s.receiptsNamed(w[0])
	for i, r := range list {
		list[i].Revision, list[i].ResentAs = 9, s.away(r.MessageID)
		list[i].History = []bus.Change{{State: bus.Nacked, Reason: events.Reason(cmp.Or(w.get("reason"), "moved"))}}
		if w.has("ran") {
			list[i].History = append([]bus.Change{{State: bus.Processing}}, list[i].History...)
		}
		list[i].History = append(r.History[:1], list[i].History...)
	}
	s.decide(projections.OwnerReports{Owner: "there", Receipts: list})
}
