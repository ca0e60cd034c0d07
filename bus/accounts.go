package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// Account is the view of one config folder of one client.
type Account struct {
	// Name is the folder's, without a leading dot. If an earlier account has that name, the folders above it are added.
	Name   string     `json:"name"`
	Client ClientName `json:"client"`
	Dir    string     `json:"dir"`
	// Sessions counts those that are alive.
	Sessions int `json:"sessions"`
	// LimitedSince is set while the account is at a usage limit. LimitedUntil is the reset, if the client named one.
	LimitedSince Time `json:"limitedSince"`
	LimitedUntil Time `json:"limitedUntil"`
	// Quota is as the client last told it, or nil.
	Quota []Quota `json:"quota"`
}

// IsLimited reports whether the account is at a usage limit, with or without a known reset.
func (a Account) IsLimited() bool { return !a.LimitedSince.IsZero() }

// Quota is the use of one period's allowance.
type Quota struct {
	// Window names the period, such as five_hour or seven_day.
	Window      string  `json:"window"`
	UsedPercent float64 `json:"usedPercent"`
	ResetsAt    Time    `json:"resetsAt"`
	SeenAt      Time    `json:"seenAt"`
}

// AccountUsage is an account, and what became of it in a period.
type AccountUsage struct {
	Account
	// Tokens is nil if no session of the account has told of any in the period.
	Tokens *Tokens `json:"tokens"`
	// LostToLimits is how long the account was at a usage limit.
	LostToLimits Duration `json:"lostToLimits"`
}

var accountsVerb = wire.Declare[struct{}, []Account]("accounts", "Accounts")

// Accounts returns this machine's accounts, by client and then in the order of the config.
func (c *Client) Accounts(ctx context.Context) ([]Account, error) {
	return call(ctx, c, accountsVerb, struct{}{})
}
