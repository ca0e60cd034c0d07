package events

// BarrierID identifies one barrier.
type BarrierID string

// ClaimName names a claim. It is data, and never part of a subject.
type ClaimName string

// Process identifies a process on this machine, even after its pid is reused.
type Process struct {
	PID    int    `msgpack:"pid,omitempty" json:"pid,omitempty"`
	Start  string `msgpack:"s,omitempty" json:"start,omitempty"`
	Domain string `msgpack:"d,omitempty" json:"domain,omitempty"`
}

// Sealed closes a session's inbox until Unsealed.
type Sealed struct {
	By Party `msgpack:"by" json:"by"`
}

// Unsealed lifts every seal of a session, and so breaks a barrier in progress.
type Unsealed struct{}

// BarrierRaised seals a session for as long as a barrier runs. It is logged again when
// the barrier's request is repeated.
type BarrierRaised struct {
	ID BarrierID `msgpack:"id" json:"id"`
	By Party     `msgpack:"by" json:"by"`
	// Caller is the process whose death ends the barrier, if it is known.
	Caller Process      `msgpack:"c,omitempty" json:"caller,omitzero"`
	Terms  BarrierTerms `msgpack:"t,omitempty" json:"terms,omitzero"`
	// Final is the id of the message that has the text of Terms.Final.
	Final MessageID `msgpack:"f,omitempty" json:"final,omitempty"`
}

// BarrierTerms are what a barrier's request asks for. The fields are those of bus.BarrierRequest.
type BarrierTerms struct {
	// Run differs between a request and each repeat of it. Only the latest run can give the barrier up.
	Run string `msgpack:"r,omitempty" json:"run,omitempty"`
	// Key is the same in each repeat.
	Key           RequestKey `msgpack:"k,omitempty" json:"key,omitempty"`
	Final         string     `msgpack:"f,omitempty" json:"final,omitempty"`
	Expect        string     `msgpack:"e,omitempty" json:"expect,omitempty"`
	RequirePushed bool       `msgpack:"p,omitempty" json:"requirePushed,omitempty"`
	RequireClean  bool       `msgpack:"c,omitempty" json:"requireClean,omitempty"`
	Hold          bool       `msgpack:"h,omitempty" json:"hold,omitempty"`
	Timeout       Millis     `msgpack:"t,omitempty" json:"timeoutMs,omitempty"`
	// Awaited lists the messages that a caller on another machine had pending when it asked for the barrier.
	// A nack of any of them fails the barrier, even if the nack came before the barrier was raised.
	Awaited []MessageID `msgpack:"a,omitempty" json:"awaited,omitempty"`
}

// BarrierSuspended says that the daemon stopped while a barrier's request was waiting. The seal stays,
// and the barrier takes no step until the request is repeated.
type BarrierSuspended struct {
	ID BarrierID `msgpack:"id" json:"id"`
}

// BarrierInspected is what git says about the folder of a drained session.
type BarrierInspected struct {
	// Effect identifies the run of git that gave this answer.
	Effect EffectID `msgpack:"e,omitempty" json:"effect"`
	// Failure says why git gave no answer. It is empty for a folder in no repository.
	Failure string `msgpack:"f,omitempty" json:"failure,omitempty"`
	// Head is the commit that is checked out, if there is one.
	Head string `msgpack:"h,omitempty" json:"head"`
	// Unpushed counts the commits that are on no remote. It is valid only if Counted is set.
	Unpushed int  `msgpack:"u,omitempty" json:"unpushed"`
	Counted  bool `msgpack:"c,omitempty" json:"counted"`
	// Dirty counts the files with changes that are not committed. It is valid only if DirtyCounted is set.
	Dirty        int  `msgpack:"d,omitempty" json:"dirty"`
	DirtyCounted bool `msgpack:"dc,omitempty" json:"dirtyCounted"`
}

// BarrierPassed says that the session was drained and done at Generation.
type BarrierPassed struct {
	ID         BarrierID `msgpack:"id" json:"id"`
	Generation uint64    `msgpack:"g" json:"generation"`
}

// BarrierConcluding says that the caller's command has run, and that the check for a breach begins.
type BarrierConcluding struct {
	ID BarrierID `msgpack:"id" json:"id"`
}

// BarrierEnded ends a barrier. If Succeeded is set, the barrier's seal becomes a lasting seal; otherwise it is lifted.
type BarrierEnded struct {
	ID        BarrierID `msgpack:"id" json:"id"`
	Succeeded bool      `msgpack:"h,omitempty" json:"held"`
	// Reason is the bus.BarrierReason of a barrier that failed. It is empty if the caller gave the barrier up.
	Reason string `msgpack:"r,omitempty" json:"reason,omitempty"`
	Detail string `msgpack:"d,omitempty" json:"detail,omitempty"`
	// CommandFailed is set if the caller gave the barrier up because its command had failed.
	CommandFailed bool `msgpack:"c,omitempty" json:"commandFailed,omitempty"`
}

// Claimed gives a claim to the frame's session, or in a frame of BusSession to a process or to a holder on another machine.
type Claimed struct {
	Name  ClaimName `msgpack:"n" json:"name"`
	Token uint64    `msgpack:"t" json:"token"`
	// Process is the holder that is no session, and Program says what it runs.
	Process Process `msgpack:"p,omitempty" json:"process,omitzero"`
	Program string  `msgpack:"g,omitempty" json:"program,omitempty"`
	// Bidder is the holder that is on another machine.
	Bidder Bidder `msgpack:"b,omitempty" json:"bidder,omitzero"`
}

// Released frees a claim.
type Released struct {
	Name ClaimName `msgpack:"n" json:"name"`
}

func (Sealed) kind() Kind            { return "sealed" }
func (Unsealed) kind() Kind          { return "unsealed" }
func (BarrierRaised) kind() Kind     { return "barrier_raised" }
func (BarrierSuspended) kind() Kind  { return "barrier_suspended" }
func (BarrierInspected) kind() Kind  { return "barrier_inspected" }
func (BarrierPassed) kind() Kind     { return "barrier_passed" }
func (BarrierConcluding) kind() Kind { return "barrier_concluding" }
func (BarrierEnded) kind() Kind      { return "barrier_ended" }
func (Claimed) kind() Kind           { return "claimed" }
func (Released) kind() Kind          { return "released" }

func init() {
	register(Sealed{}, Unsealed{}, BarrierRaised{}, BarrierSuspended{}, BarrierInspected{},
		BarrierPassed{}, BarrierConcluding{}, BarrierEnded{}, Claimed{}, Released{})
}
