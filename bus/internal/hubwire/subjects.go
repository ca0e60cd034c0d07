// Package hubwire is what a hub and its members must agree on: subjects, streams,
// permissions, keys, tokens, the roster, and how a message proves its origin.
//
// NATS checks the subject that a client publishes to, but not the reply subject of
// a request, so a member can have the server answer onto any subject. A subject
// therefore proves nothing here. What all may read is signed, and the rest is
// encrypted for its one reader; both cover the subject.
package hubwire

import (
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

// The streams that all members share.
const (
	// ViewsStream keeps the roster, each member's card and each session's view.
	ViewsStream = "CCBUS_HUB_VIEWS"
	// ReceiptsStream keeps each receipt, without its text.
	ReceiptsStream = "CCBUS_HUB_RECEIPTS"
	// MailStreamPrefix begins the name of each member's own stream.
	MailStreamPrefix = "CCBUS_HUB_MAIL_"
)

// ViewsMaxAge is how long the hub keeps a view that is not published again.
const ViewsMaxAge = 30 * 24 * time.Hour

// Subjects and their beginnings, beside those of the views.
const (
	RosterSubject = "ccbus.roster"
	CardPrefix    = "ccbus.member."
	MailPrefix    = "ccbus.mail."
	CallPrefix    = "ccbus.call."
)

// MailStream is where mail for m waits.
func MailStream(m events.Machine) string { return MailStreamPrefix + string(m) }

// CardSubject is where m says that it is there.
func CardSubject(m events.Machine) string { return CardPrefix + string(m) }

// MailSubject is stored in to's stream, which keeps one message for each key.
func MailSubject(to, from events.Machine, key string) string {
	return MailPrefix + string(to) + "." + string(from) + "." + key
}

// CallSubject carries requests and answers. Nothing stores it.
func CallSubject(to, from events.Machine) string {
	return CallPrefix + string(to) + "." + string(from)
}

// Below is the filter for all of m's subjects under a prefix.
func Below(prefix string, m events.Machine) string { return prefix + string(m) + ".>" }

// InboxPrefix begins the reply subjects that m alone may listen to.
func InboxPrefix(m events.Machine) string { return "_CCBUS." + string(m) }

// Author is the machine that a subject claims as its publisher, or empty.
func Author(subject string) events.Machine {
	tokens := strings.SplitN(subject, ".", 5)
	at := 2
	if strings.HasPrefix(subject, MailPrefix) || strings.HasPrefix(subject, CallPrefix) {
		at = 3
	}
	if at >= len(tokens) {
		return ""
	}
	return events.Machine(tokens[at])
}

// Permissions are the subjects that one NATS user is allowed.
type Permissions struct {
	Publish   []string `json:"publish"`
	Subscribe []string `json:"subscribe"`
}

const directGet = "$JS.API.DIRECT.GET."

// Permissions returns all that m needs. A member can create no stream and no consumer.
func (m Member) Permissions() Permissions {
	views := []string{RosterSubject, CardPrefix + "*", wire.SessionPrefix + ">", wire.ReceiptPrefix + ">"}
	if m.Observer {
		p := Permissions{Publish: []string{"$JS.API.INFO", "$JS.FC.>"}, Subscribe: append(views, "_INBOX.>")}
		for _, stream := range []string{ViewsStream, ReceiptsStream} {
			p.Publish = append(p.Publish, directGet+stream, directGet+stream+".>", "$JS.API.STREAM.INFO."+stream,
				"$JS.API.CONSUMER.*."+stream, "$JS.API.CONSUMER.*."+stream+".>", "$JS.API.CONSUMER.MSG.NEXT."+stream+".*",
				"$JS.ACK."+stream+".>", "$JS.ACK.*.*."+stream+".>")
		}
		return p
	}
	inbox, mail := InboxPrefix(m.Name)+".>", MailStream(m.Name)
	return Permissions{
		Publish: []string{
			RosterSubject, CardSubject(m.Name), Below(wire.SessionPrefix, m.Name), Below(wire.ReceiptPrefix, m.Name),
			MailSubject("*", m.Name, "*"), CallSubject("*", m.Name), inbox,
			directGet + ViewsStream, directGet + ReceiptsStream, directGet + mail,
			"$JS.API.STREAM.INFO." + mail, "$JS.API.STREAM.PURGE." + mail,
		},
		Subscribe: append(views, Below(MailPrefix, m.Name), Below(CallPrefix, m.Name), inbox),
	}
}
