package events

// BarrierID identifies one run of a barrier.
type BarrierID string

// ClaimName names a lock. It is data, and never part of a subject.
type ClaimName string

// Process identifies a process on this machine beyond the reuse of its pid.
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

// BarrierRaised seals a session for as long as a barrier runs.
type BarrierRaised struct {
	ID BarrierID `msgpack:"id" json:"id"`
	By Party     `msgpack:"by" json:"by"`
	// Caller is the process whose death ends the barrier, if it is known.
	Caller Process `msgpack:"c,omitempty" json:"caller,omitzero"`
}

// BarrierPassed says that the session was drained and done at Generation.
type BarrierPassed struct {
	ID         BarrierID `msgpack:"id" json:"id"`
	Generation uint64    `msgpack:"g" json:"generation"`
}

// BarrierEnded turns the barrier's seal into a lasting one, or lifts it.
type BarrierEnded struct {
	ID   BarrierID `msgpack:"id" json:"id"`
	Held bool      `msgpack:"h,omitempty" json:"held"`
}

// Claimed gives a lock to the frame's session.
type Claimed struct {
	Name  ClaimName `msgpack:"n" json:"name"`
	Token uint64    `msgpack:"t" json:"token"`
}

// Released frees a lock.
type Released struct {
	Name ClaimName `msgpack:"n" json:"name"`
}
