package projections

import "github.com/ccbus/ccbus/events"

// Waits has, for each session that is blocked in a wait, the sessions that it waits for.
type Waits map[events.SessionID][]events.SessionID
