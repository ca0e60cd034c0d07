package events

// Account is one config folder of one client.
type Account struct {
	Client Client `msgpack:"c" json:"client"`
	Dir    string `msgpack:"d" json:"dir"`
}

// Stay says in which of its client's config folders a session is.
type Stay struct {
	// Dir is empty if the files do not show the folder.
	Dir string `msgpack:"d,omitempty" json:"dir,omitempty"`
	// Since is set if the records from before that time may have been written in another folder.
	Since Time `msgpack:"s,omitempty" json:"since,omitempty"`
}

// QuotaSeen says how much of its account's quota a session was last told had been used.
type QuotaSeen struct {
	// At is when the session was told, or the earliest that this can have been.
	At      Time          `msgpack:"at" json:"at"`
	Windows []QuotaWindow `msgpack:"w" json:"windows"`
}

// QuotaWindow is the use of one period's allowance.
type QuotaWindow struct {
	Window      string  `msgpack:"w" json:"window"`
	UsedPercent float64 `msgpack:"u" json:"usedPercent"`
	ResetsAt    Time    `msgpack:"r,omitempty" json:"resetsAt,omitempty"`
}

func (QuotaSeen) kind() Kind { return "quota_seen" }

func init() { register(QuotaSeen{}) }
