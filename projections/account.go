package projections

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// account is what the log says about one config folder. It goes by the records' own times,
// so it is the same in whatever order the sessions are read, and however often.
type account struct {
	events.Account `msgpack:",inline"`
	Limits         accountLimits `msgpack:"limits,omitempty"`
	// Quota is ordered by window.
	Quota []quota `msgpack:"quota,omitempty"`
}

type quota struct {
	events.QuotaWindow `msgpack:",inline"`
	SeenAt             events.Time `msgpack:"at"`
}

// maxWindows bounds the quota of one account.
const maxWindows = 16

var accountKind = kind{apply: applyToAccount, applyToBus: renameAccounts, finish: finishAccounts, prune: pruneAccounts}

// account returns what is known of an account, or nil.
func (st *State) account(key events.Account) *account {
	return firstOf(st.KnownAccounts, func(a *account) bool { return a.Account == key })
}

// noteQuota keeps the newest figure of each window.
func (a *account) noteQuota(e events.QuotaSeen) {
	for _, w := range e.Windows {
		i, found := slices.BinarySearchFunc(a.Quota, w.Window, func(q quota, name string) int { return cmp.Compare(q.Window, name) })
		if !found && len(a.Quota) < maxWindows {
			a.Quota = slices.Insert(a.Quota, i, quota{w, e.At})
		} else if found && e.At >= a.Quota[i].SeenAt {
			a.Quota[i] = quota{w, e.At}
		}
	}
}

func pruneAccounts(st *State, before events.Time) {
	st.KnownAccounts = slices.DeleteFunc(st.KnownAccounts, func(a *account) bool {
		a.Limits.prune(before)
		a.Quota = slices.DeleteFunc(a.Quota, func(q quota) bool { return max(q.SeenAt, q.ResetsAt) < before })
		return !slices.Contains(st.Settings.Accounts, a.Account) && len(a.Quota) == 0 && a.Limits.latest() < before
	})
	for _, s := range st.Sessions {
		s.Account.prune(before)
	}
}

// Accounts returns the accounts that the settings name.
func (st *State) Accounts(now events.Time) []bus.Account {
	alive := map[events.Account]int{}
	for _, s := range st.Sessions {
		if s.view.ExecutionState.Alive() {
			alive[s.account()]++
		}
	}
	list := []bus.Account{}
	for _, key := range st.Settings.Accounts {
		view := bus.Account{Name: st.accountName(key), Client: key.Client, Dir: key.Dir, Sessions: alive[key]}
		if a := st.account(key); a != nil {
			if o, limited := a.Limits.current(now); limited {
				view.LimitedSince, view.LimitedUntil = TimeOf(o.since), TimeOf(o.until)
			}
			for _, q := range a.Quota {
				view.Quota = append(view.Quota, bus.Quota{Window: q.Window, UsedPercent: q.UsedPercent, ResetsAt: TimeOf(q.ResetsAt), SeenAt: TimeOf(q.SeenAt)})
			}
		}
		list = append(list, view)
	}
	return list
}

// accountUsage returns the accounts that the settings name, with what became of each from since until now.
func (st *State) accountUsage(since, now events.Time) []bus.AccountUsage {
	list := []bus.AccountUsage{}
	for _, view := range st.Accounts(now) {
		usage, key := bus.AccountUsage{Account: view}, events.Account{Client: view.Client, Dir: view.Dir}
		if a := st.account(key); a != nil {
			usage.LostToLimits = bus.Duration(a.Limits.lost(since, now).Round(time.Second))
		}
		var tokens events.Tokens
		for _, s := range st.Sessions {
			if s.Client == key.Client {
				tokens = tokens.Plus(s.tokensIn(key.Dir, since))
			}
		}
		usage.Tokens = tokensView(tokens)
		list = append(list, usage)
	}
	return list
}

// accountName returns an account's name, or "" if it has no folder. No account shares its name with one that the settings name.
func (st *State) accountName(key events.Account) string {
	if key.Dir == "" {
		return ""
	}
	var taken []string
	for _, other := range st.Settings.Accounts {
		if other == key {
			break
		}
		taken = append(taken, freeName(other, taken))
	}
	return freeName(key, taken)
}

// freeName returns the shortest end of an account's path that is not taken.
func freeName(key events.Account, taken []string) string {
	parts := strings.FieldsFunc(key.Dir, func(r rune) bool { return r == '/' || r == '\\' })
	for i := len(parts) - 1; i >= 0; i-- {
		if name := strings.TrimPrefix(strings.Join(parts[i:], "/"), "."); !slices.Contains(taken, name) {
			return name
		}
	}
	return string(key.Client) + ":" + key.Dir
}

// renameAccounts renders the sessions again whose account has another name under new settings.
func renameAccounts(f *fold, e events.Event) {
	if _, ok := e.(events.Configured); !ok {
		return
	}
	var renamed []events.SessionID
	for id, s := range f.Sessions {
		if string(s.view.Account) != f.accountName(s.account()) {
			renamed = append(renamed, id)
		}
	}
	slices.Sort(renamed)
	for _, id := range renamed {
		f.session(id)
	}
}
