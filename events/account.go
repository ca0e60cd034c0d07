package events

import "strings"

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
	At Time `msgpack:"at" json:"at"`
	// Dir is the account's folder. If it is empty, that is the folder that the session was in at the time.
	Dir     string        `msgpack:"d,omitempty" json:"dir,omitempty"`
	Windows []QuotaWindow `msgpack:"w" json:"windows"`
}

// QuotaWindow is the use of one period's allowance.
type QuotaWindow struct {
	Window      string  `msgpack:"w" json:"window"`
	UsedPercent float64 `msgpack:"u" json:"usedPercent"`
	ResetsAt    Time    `msgpack:"r,omitempty" json:"resetsAt,omitempty"`
}

// NewQuotaWindow makes a window of a client's figures. A reset, in Unix seconds, that cannot be a date is left out.
func NewQuotaWindow(name string, usedPercent, resetsAt float64) QuotaWindow {
	const longestName, year3000 = 64, 32_503_680_000
	w := QuotaWindow{Window: strings.ToValidUTF8(name[:min(len(name), longestName)], ""), UsedPercent: usedPercent}
	if resetsAt > 0 && resetsAt < year3000 {
		w.ResetsAt = Time(resetsAt * 1000)
	}
	return w
}

func (QuotaSeen) kind() Kind { return "quota_seen" }

func init() { register(QuotaSeen{}) }
