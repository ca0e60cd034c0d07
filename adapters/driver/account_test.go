package driver

import (
	"testing"

	"github.com/ccbus/ccbus/events"
)

func TestWhichAccountASessionIsIn(t *testing.T) {
	type ends = map[string]events.Time
	a, b := events.Stay{Dir: "a"}, events.Stay{Dir: "b", Since: 50}
	for name, c := range map[string]struct {
		was  events.Stay
		ends ends
		seen Whereabouts
		want events.Stay
	}{
		"the only folder":                  {ends: ends{"a": 9}, want: a},
		"its process, with no other copy":  {ends: ends{"b": 9}, seen: Whereabouts{Host: b}, want: events.Stay{Dir: "b"}},
		"its process, beside a copy":       {ends: ends{"a": 99, "b": 9}, seen: Whereabouts{Host: b}, want: b},
		"its process, after a move":        {was: a, ends: ends{"b": 9}, seen: Whereabouts{Host: b}, want: b},
		"a later process in that folder":   {was: b, ends: ends{"a": 9, "b": 9}, seen: Whereabouts{Host: events.Stay{Dir: "b", Since: 70}}, want: b},
		"a killed process, and shared":     {ends: ends{"a": 60, "b": 60}, seen: Whereabouts{Host: b, HostHasLeft: true}, want: b},
		"a killed process, and overtaken":  {ends: ends{"a": 99, "b": 60}, seen: Whereabouts{Host: b, HostHasLeft: true}, want: events.Stay{Dir: "a", Since: 61}},
		"the copy that went on":            {was: a, ends: ends{"a": 49, "b": 60}, want: b},
		"shared, and never seen alive":     {ends: ends{"a": 9, "b": 9}},
		"shared, and seen alive":           {was: b, ends: ends{"a": 9, "b": 9}, want: b},
		"shared, and resumed out of sight": {was: b, ends: ends{"a": 9, "b": 9}, seen: Whereabouts{Unwatched: true}},
		"deleted":                          {was: b, want: b},
	} {
		for dir := range c.ends {
			c.seen.Dirs = append(c.seen.Dirs, dir)
		}
		c.seen.Ending = func(dir string) events.Time { return c.ends[dir] }
		if got := c.seen.Stay(c.was); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
