package projections

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Sender selects the messages of one sender. One field is set.
type Sender struct {
	// Session stands for the sessions before and after it too, through each /clear.
	Session events.Address
	// Name is one that a sender has chosen, or that of a sender who is no session.
	Name string
	// User is the user of this machine, who sends as user@machine under each name that the machine has had.
	User string
}

// PlainSender returns the sender that a request means, unless that may be a session which has to be resolved.
func PlainSender(from string, caller events.Party, user string) (_ Sender, plain bool, _ error) {
	name, isName := strings.CutPrefix(from, bus.NamePrefix)
	switch name = events.Preview(name); {
	case name == "":
		return Sender{}, false, badRequest("name the sender: me, a session, or name:NAME")
	case isName || from != bus.Me && from != bus.Self:
		return Sender{Name: name}, isName, nil
	case caller.Named:
		return Sender{Name: caller.Name}, true, nil
	case caller.Session != "":
		return Sender{Session: events.Address{Machine: caller.Machine, Session: caller.Session}}, true, nil
	}
	return Sender{User: user}, true, nil
}

// SessionOrName decides between a name and the session that it was resolved to, or the failure to resolve it.
// A name that nobody has sent under is no error, since a program's first run asks for its messages too.
func (st *State) SessionOrName(name Sender, session bus.Session, unresolved error) (Sender, error) {
	if errors.Is(unresolved, bus.ErrUnknownSession) {
		return name, nil
	} else if unresolved != nil && !errors.Is(unresolved, bus.ErrAmbiguousSession) {
		return Sender{}, unresolved
	}
	if page, _ := st.Sent(name, bus.Session{}, bus.SentRequest{Limit: 1}); len(page.Receipts) > 0 {
		return Sender{}, bus.Errorf(bus.CodeAmbiguousSession,
			"%.80q means a session, and messages were sent under that name too; give the session's id, or %s%.80[1]s", name.Name, bus.NamePrefix)
	}
	return Sender{Session: AddressOf(session)}, unresolved
}

// sentBy reports whether a message from a party is the sender's. A name counts only if the bus has stored the
// message, since a transcript does not say whether it is a session's.
func (st *State) sentBy(s Sender, p events.Party, stored bool) bool {
	switch at := s.Session; {
	case at.Session != "" && at.Machine != st.machine:
		return p.Remote && p.Machine == at.Machine && p.Session == at.Session
	case at.Session != "":
		return !p.Remote && p.Session != "" && st.Successor(p.Session) == st.Successor(at.Session)
	case !stored || p.Session != "" && !p.Named:
		return false
	case s.User != "":
		return !p.Remote && p.Name == s.User+"@"+string(p.Machine)
	}
	return p.Label() == s.Name
}

// place orders a sender's messages. A page that begins after a place loses none to what settles or is pruned meanwhile.
type place struct {
	at         events.Time
	generation uint64
	id         events.MessageID
}

func (a place) compare(b place) int {
	if a.at != b.at {
		return cmp.Compare(a.at, b.at)
	}
	return cmp.Or(cmp.Compare(a.generation, b.generation), cmp.Compare(a.id, b.id))
}

func (a place) String() string { return fmt.Sprintf("%d.%d.%s", a.at, a.generation, a.id) }

func parsePlace(text string) (place, error) {
	at, rest, _ := strings.Cut(text, ".")
	generation, id, _ := strings.Cut(rest, ".")
	millis, badTime := strconv.ParseInt(at, 10, 64)
	count, badCount := strconv.ParseUint(generation, 10, 64)
	if text != "" && (badTime != nil || badCount != nil || id == "") {
		return place{}, badRequest("%.80q is not the `next` of a page", text)
	}
	return place{events.Time(millis), count, events.MessageID(id)}, nil
}

// placed is a message of a session or of the outbox, at its place.
type placed struct {
	place
	local  *message
	remote *remoteMessage
}

const (
	mostInPage = 1000
	// mostTextInPage keeps an answer within what the server takes, even if JSON makes six bytes of each.
	mostTextInPage = 4 << 20
)

// textSize counts the bytes of those texts of a receipt that may be long.
func textSize(r bus.Receipt) int {
	size := len(r.Reply) + len(r.Detail)
	for _, reply := range r.Replies {
		size += len(reply)
	}
	return size
}

// Sent returns a page of a sender's receipts. The zero session stands for every receiver.
func (st *State) Sent(from Sender, to bus.Session, request bus.SentRequest) (bus.SentPage, error) {
	after, err := parsePlace(request.After)
	if err != nil {
		return bus.SentPage{}, err
	} else if request.Limit < 0 {
		return bus.SentPage{}, badRequest("the limit is %d, and cannot be negative", request.Limit)
	}
	limit := min(cmp.Or(request.Limit, mostInPage), mostInPage)

	// Only the first are kept in order, and one more, which shows that another page follows.
	var first []placed
	var full bool
	trim := func() {
		slices.SortFunc(first, func(a, b placed) int { return a.compare(b.place) })
		first, full = first[:min(len(first), limit+1)], len(first) > limit
	}
	st.eachSent(from, to, request.Pending, func(p placed) {
		if request.After != "" && p.compare(after) <= 0 || full && p.compare(first[limit].place) > 0 {
			return
		}
		if first = append(first, p); len(first) > 2*limit {
			trim()
		}
	})
	trim()

	page, size := bus.SentPage{Receipts: []bus.Receipt{}}, 0
	for i, p := range first {
		if i == limit || size > mostTextInPage {
			page.Next = bus.Text(first[i-1].String())
			break
		}
		if p.local != nil {
			page.Receipts = append(page.Receipts, st.receipt(p.local))
		} else {
			page.Receipts = append(page.Receipts, p.remote.receipt())
		}
		size += textSize(page.Receipts[i])
	}
	return page, nil
}

// eachSent visits a sender's messages in no order. The archive is left out, since it has only prompts.
func (st *State) eachSent(from Sender, to bus.Session, pending bool, visit func(placed)) {
	local := func(list []*message) {
		for _, m := range list {
			if (to.SessionID == "" || to.Machine == st.machine && (m.session == to.SessionID || m.AddressedTo == to.SessionID)) &&
				!m.hidden() && st.sentBy(from, m.From, m.Bus != nil) {
				visit(placed{place: place{m.SentAt, m.Generation, m.ID}, local: m})
			}
		}
	}
	remote := func(list []*remoteMessage) {
		for _, p := range list {
			if (to.SessionID == "" || to.Machine == p.To.Machine && (p.To.Session == to.SessionID || p.Report.Session == to.SessionID)) &&
				st.sentBy(from, p.Message.From, true) {
				visit(placed{place: place{at: p.SentAt, id: p.Message.ID}, remote: p})
			}
		}
	}
	for _, s := range st.Sessions {
		if local(s.Pending); !pending {
			local(s.Settled)
		}
	}
	if remote(st.Outbox.Pending); !pending {
		remote(st.Outbox.Settled)
	}
}
