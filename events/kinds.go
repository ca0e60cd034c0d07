package events

import "reflect"

// Event is one fact about a session. Events are passed by value.
type Event interface{ event() }

// Kind is the stored name of an event's type.
type Kind string

var prototypes = map[Kind]Event{
	"described":        Described{},
	"presence_changed": PresenceChanged{},
	"active":           Active{},
	"quiet":            Quiet{},
	"superseded":       Superseded{},
	"succeeded":        Succeeded{},
	"damaged":          Damaged{},
	"rescanned":        Rescanned{},
	"clock_set_back":   ClockSetBack{},
	"pruned":           Pruned{},
	"turn_started":     TurnStarted{},
	"turn_ended":       TurnEnded{},
	"continue_armed":   ContinueArmed{},
	"continue_off":     ContinueOff{},
	"input_held":       MessageHeld{},
	"input_queued":     MessageQueued{},
	"input_taken":      MessageTaken{},
	"input_lost":       MessageLost{},
	"peer_sent":        PeerSent{},
	"mail_stored":      MessageStored{},
	"handed_over":      DeliveryStarted{},
	"hand_over_failed": DeliveryFailed{},
	"never_shown":      NeverShown{},
	"nacked":           Nacked{},
	"confirmed":        Confirmed{},
	"replied":          Replied{},
	"followed_up":      NoticeSettled{},
	"dismissed":        Dismissed{},
	"sealed":           Sealed{},
	"unsealed":         Unsealed{},
	"barrier_raised":   BarrierRaised{},
	"barrier_passed":   BarrierPassed{},
	"barrier_ended":    BarrierEnded{},
	"claimed":          Claimed{},
	"released":         Released{},
	"mail_posted":      RemoteMessageStored{},
	"mail_reported":    RemoteReceiptChanged{},
	"barrier_asked":    RemoteBarrierRequested{},
	"barrier_given_up": RemoteBarrierGivenUp{},
	"barrier_closed":   RemoteBarrierClosed{},
}

var kinds = func() map[reflect.Type]Kind {
	byType := make(map[reflect.Type]Kind, len(prototypes))
	for kind, prototype := range prototypes {
		byType[reflect.TypeOf(prototype)] = kind
	}
	return byType
}()

// KindOf returns the stored name of e's type.
func KindOf(e Event) Kind { return kinds[reflect.TypeOf(e)] }

func (Described) event()              {}
func (PresenceChanged) event()        {}
func (Active) event()                 {}
func (Quiet) event()                  {}
func (Superseded) event()             {}
func (Succeeded) event()              {}
func (Damaged) event()                {}
func (Rescanned) event()              {}
func (ClockSetBack) event()           {}
func (Pruned) event()                 {}
func (TurnStarted) event()            {}
func (TurnEnded) event()              {}
func (ContinueArmed) event()          {}
func (ContinueOff) event()            {}
func (MessageHeld) event()            {}
func (MessageQueued) event()          {}
func (MessageTaken) event()           {}
func (MessageLost) event()            {}
func (PeerSent) event()               {}
func (MessageStored) event()          {}
func (DeliveryStarted) event()        {}
func (DeliveryFailed) event()         {}
func (NeverShown) event()             {}
func (Nacked) event()                 {}
func (Confirmed) event()              {}
func (Replied) event()                {}
func (NoticeSettled) event()          {}
func (Dismissed) event()              {}
func (Sealed) event()                 {}
func (Unsealed) event()               {}
func (BarrierRaised) event()          {}
func (BarrierPassed) event()          {}
func (BarrierEnded) event()           {}
func (Claimed) event()                {}
func (Released) event()               {}
func (RemoteMessageStored) event()    {}
func (RemoteReceiptChanged) event()   {}
func (RemoteBarrierRequested) event() {}
func (RemoteBarrierGivenUp) event()   {}
func (RemoteBarrierClosed) event()    {}
