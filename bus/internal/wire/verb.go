package wire

import (
	"fmt"
	"reflect"

	"github.com/ccbus/ccbus/events"
)

// Verb is the one declaration of a request of the API. Package bus makes it, beside the
// client's method. The daemon's endpoint, the forwarding through a hub and the table in
// docs/nats.md all follow from it.
type Verb struct {
	// Name is the last token of the verb's subject.
	Name string
	// Reply describes the answer, for the reference.
	Reply           string
	Request, Answer reflect.Type
	// Session or Message returns the field of a *Request that names its target, or nil if it has none.
	Session func(request any) *string
	Message func(request any) *events.MessageID
	Remote  Remote
	// MaxRequest is the most bytes that the daemon takes in one request.
	MaxRequest int
}

// MaxRequest is the limit of a verb that declares none.
const MaxRequest = 2 << 20

// Remote says what becomes of a request whose target belongs to another machine.
type Remote int

// The ways to deal with another machine's target.
const (
	// ServedHere requests are served by the caller's own daemon, from what that knows.
	ServedHere Remote = iota
	// Refused requests work only within one machine.
	Refused
	// ForAnyMember requests go to the owner, which answers any member. They change nothing.
	ForAnyMember
	// ForAccepted requests go to the owner, which answers only the members that it accepts.
	ForAccepted
	// ForGranted requests go to the owner, which answers only the members that may start programs on it.
	ForGranted
)

// Forwarded reports whether the verb's requests go to their target's owner.
func (v *Verb) Forwarded() bool {
	return v.Remote == ForAnyMember || v.Remote == ForAccepted || v.Remote == ForGranted
}

// Subject returns the subject on which the daemon takes the verb.
func (v *Verb) Subject() string { return APIPrefix + v.Name }

// Verbs holds every verb by its name. It is complete once package bus is initialised.
var Verbs = map[string]*Verb{}

// Typed is a Verb with the types of its request and its answer.
type Typed[Request, Answer any] struct{ *Verb }

// Declare adds a verb to the API.
func Declare[Request, Answer any](name, reply string) Typed[Request, Answer] {
	Verbs[name] = &Verb{Name: name, Reply: reply, MaxRequest: MaxRequest, Request: reflect.TypeFor[Request](), Answer: reflect.TypeFor[Answer]()}
	return Typed[Request, Answer]{Verbs[name]}
}

// UpTo gives the verb's requests another limit, in bytes.
func (t Typed[Request, Answer]) UpTo(limit int) Typed[Request, Answer] {
	t.MaxRequest = limit
	return t
}

// CheckSize refuses a request that is too large.
func (v *Verb) CheckSize(request []byte) error {
	if len(request) > v.MaxRequest {
		return fmt.Errorf("the request is %d bytes; the limit is %d MiB", len(request), v.MaxRequest>>20)
	}
	return nil
}

// OnTask says that the verb acts on tasks, which their handler finds.
func (t Typed[Request, Answer]) OnTask(remote Remote) Typed[Request, Answer] {
	t.Remote = remote
	return t
}

// OnSession says that the verb acts on the session that a field names.
func (t Typed[Request, Answer]) OnSession(field func(*Request) *string, remote Remote) Typed[Request, Answer] {
	t.Session, t.Remote = func(request any) *string { return field(request.(*Request)) }, remote
	return t
}

// OnMessage says that the verb acts on the message that a field names.
func (t Typed[Request, Answer]) OnMessage(field func(*Request) *events.MessageID, remote Remote) Typed[Request, Answer] {
	t.Message, t.Remote = func(request any) *events.MessageID { return field(request.(*Request)) }, remote
	return t
}
