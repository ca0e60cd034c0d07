// Package hubwire is what a hub and its members must agree on: subjects, streams,
// permissions, keys, tokens, the member list (roster), and how a message proves its origin.
//
// NATS checks the subject that a client publishes to, but not the reply subject of
// a request, so a member can have the server answer onto any subject. A subject
// therefore proves nothing here. A message that all members may read is signed, and any
// other is encrypted for its one reader. Both the signature and the encryption cover the subject.
package hubwire

import (
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

// The streams that all members share.
const (
	// ViewsStream keeps the roster, each member's heartbeat and each session's view.
	ViewsStream = "CCBUS_HUB_VIEWS"
	// ReceiptsStream keeps each receipt, without its text.
	ReceiptsStream = "CCBUS_HUB_RECEIPTS"
	// TasksStream keeps each task's public view, or its tombstone.
	TasksStream = "CCBUS_HUB_TASKS"
	// MessageStreamPrefix begins the name of each member's own stream.
	MessageStreamPrefix = "CCBUS_HUB_MAIL_"
)

// ViewsMaxAge is how long the hub keeps a view that is not published again.
const ViewsMaxAge = 30 * 24 * time.Hour

// The hub's subjects and their prefixes. The views have the same subjects as on a daemon.
const (
	RosterSubject   = "ccbus.roster"
	HeartbeatPrefix = "ccbus.member."
	MessagePrefix   = "ccbus.mail."
	CallPrefix      = "ccbus.call."
)

// MessageStream is the stream in which messages and receipts for m wait.
func MessageStream(m events.Machine) string { return MessageStreamPrefix + string(m) }

// HeartbeatSubject is where m publishes its heartbeat.
func HeartbeatSubject(m events.Machine) string { return HeartbeatPrefix + string(m) }

// MessageSubject is the subject of a message or a receipt for the machine to. That machine's
// stream keeps one message for each key.
func MessageSubject(to, from events.Machine, key string) string {
	return MessagePrefix + string(to) + "." + string(from) + "." + key
}

// CallSubject carries requests, greetings and their answers. Nothing stores it.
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
	if strings.HasPrefix(subject, MessagePrefix) || strings.HasPrefix(subject, CallPrefix) {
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
	views := []string{RosterSubject, HeartbeatPrefix + "*", wire.SessionPrefix + ">", wire.ReceiptPrefix + ">", wire.TaskPrefix + ">"}
	if m.Observer {
		p := Permissions{Publish: []string{"$JS.API.INFO", "$JS.FC.>"}, Subscribe: append(views, "_INBOX.>")}
		for _, stream := range []string{ViewsStream, ReceiptsStream, TasksStream} {
			p.Publish = append(p.Publish, directGet+stream, directGet+stream+".>", "$JS.API.STREAM.INFO."+stream,
				"$JS.API.CONSUMER.*."+stream, "$JS.API.CONSUMER.*."+stream+".>", "$JS.API.CONSUMER.MSG.NEXT."+stream+".*",
				"$JS.ACK."+stream+".>", "$JS.ACK.*.*."+stream+".>")
		}
		return p
	}
	inbox, stream := InboxPrefix(m.Name)+".>", MessageStream(m.Name)
	return Permissions{
		Publish: []string{
			RosterSubject, HeartbeatSubject(m.Name), Below(wire.SessionPrefix, m.Name), Below(wire.ReceiptPrefix, m.Name),
			MessageSubject("*", m.Name, "*"), CallSubject("*", m.Name), inbox,
			directGet + ViewsStream, directGet + ReceiptsStream, directGet + stream,
			"$JS.API.STREAM.INFO." + stream, "$JS.API.STREAM.PURGE." + stream,
			Below(wire.TaskPrefix, m.Name), directGet + TasksStream,
		},
		Subscribe: append(views, Below(MessagePrefix, m.Name), Below(CallPrefix, m.Name), inbox),
	}
}
