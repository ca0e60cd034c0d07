package proc

import (
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestParseStat(t *testing.T) {
	for _, c := range []struct {
		name, state string
		threads     int
		zombie      bool
	}{
		{"claude", "S", 12, false},
		{"a) Z 1 (b\nc", "R", 1, false},
		{"claude", "Z", 1, true},
		{"claude", "Z", 3, false}, // only its first thread has ended
	} {
		stat := fmt.Sprintf("9 (%s) %s 4 9 9 0 -1 0 0 0 0 0 0 0 0 0 20 0 %d 0 777 0 0\n", c.name, c.state, c.threads)
		if got, err := parseStat(stat); err != nil || got != (process{parent: 4, start: 777, zombie: c.zombie}) {
			t.Errorf("%q: %+v, %v", stat, got, err)
		}
	}
	if got, err := parseStat("9 (claude) S 4"); err == nil {
		t.Errorf("a cut line gave %+v", got)
	}
}

func TestLocksOn(t *testing.T) {
	const table = `1: FLOCK  ADVISORY  WRITE 12 fd:01:345 0 EOF
1: -> FLOCK  ADVISORY  WRITE 13 fd:01:345 0 EOF
2: POSIX  ADVISORY  WRITE 14 fd:01:1345 0 EOF
3: LEASE  ACTIVE    READ 15 fd:01:345 0 EOF
4: OFDLCK ADVISORY  WRITE -1 00:2a:345 0 EOF
`
	want := []deviceLock{{Lock{Held: true, PID: 12}, unix.Mkdev(0xfd, 1)}, {Lock{Held: true}, unix.Mkdev(0, 0x2a)}}
	if got := locksOn(table, 345); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
