package projections

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/ccbus/ccbus/bus"
)

// maxName bounds the name of a session or a claim, and a barrier's id.
const maxName = 256

func badRequest(format string, args ...any) error {
	return bus.Errorf(bus.CodeBadRequest, format, args...)
}

func conflict(format string, args ...any) error { return bus.Errorf(bus.CodeConflict, format, args...) }

func label(v bus.Session) string { return cmp.Or(string(v.Name), string(v.SessionID)) }

// Undecodable refuses a request that is not the JSON of its verb.
func Undecodable(cause error) error { return badRequest("%v", cause) }

// Coded gives any failure of a request its code. The embedded server passes the system's
// error for a full disk on as text, so the caller says what that text is.
func Coded(err error, diskFull string) *bus.Error {
	coded := bus.ErrorOf(err)
	if _, known := errors.AsType[*bus.Error](err); !known && strings.Contains(coded.Message, diskFull) {
		coded.Code = bus.CodeDiskFull
	}
	return coded
}

// StaysLocal refuses a verb for a session of another machine.
func StaysLocal(verb Verb, v bus.Session) error {
	return badRequest("`%s` stays within one machine, and %s is on %s", verb, label(v), v.Machine)
}

// NoHub refuses to reach another machine from one that is no member of a hub.
func NoHub(to bus.Machine) error {
	return bus.Errorf(bus.CodeUnavailable, "machine %s is out of reach: this one is no member of a hub", to)
}

// ErrNoMember refuses to change a membership that the machine does not have.
var ErrNoMember = badRequest("this machine is no member of a hub; run `ccbus join TOKEN` first")

// CheckJoined refuses a join after which the hub has turned the machine away.
func CheckJoined(status bus.HubStatus) error {
	if status.Link == bus.LinkRefused {
		return conflict("%s", status.Problem)
	}
	return nil
}

// DamagedMembership describes a machine whose membership cannot be read.
func DamagedMembership(machine bus.Machine, cause error) *bus.HubStatus {
	return &bus.HubStatus{Machine: machine, URLs: []string{}, Link: bus.LinkRefused, Problem: bus.Text(cause.Error()), AcceptFrom: []bus.Machine{}, TasksFrom: []bus.Machine{}}
}

// Alone lists the machines of a bus that has no hub.
func Alone(status bus.Status) []bus.Member {
	return []bus.Member{{
		Machine: status.Machine, IsSelf: true, State: bus.MachineOnline, Since: status.StartedAt, Version: bus.Text(status.Version),
		AcceptFrom: []bus.Machine{}, TasksFrom: []bus.Machine{},
	}}
}

// NotForMembers refuses a verb that this version does not answer for another machine.
func (st *State) NotForMembers(verb Verb, version string) error {
	return fmt.Errorf("machine %s runs ccbus %s, which does not answer %.40q for another machine; upgrade it", st.machine, version, verb)
}

// CheckAccepted refuses a request that would change something, from a member that this machine does not accept.
func (st *State) CheckAccepted(from bus.Machine) error {
	if objection := st.objectionTo(from); objection != "" {
		return conflict("refused: %s", objection)
	}
	return nil
}

func (st *State) objectionTo(from bus.Machine) string {
	if Accepts(st.Settings.AcceptFrom, from) {
		return ""
	}
	return notAccepted(st.machine, from)
}

func notAccepted(owner, from bus.Machine) string {
	return fmt.Sprintf("machine %s does not accept messages, seals, cancels or claims from %s; to allow them, run `ccbus accept --add %[2]s` on %[1]s", owner, from)
}
