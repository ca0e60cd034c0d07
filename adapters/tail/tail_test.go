package tail

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"
)

// follower reads one file again and again, as an adapter does.
type follower struct {
	t         rapid.TB
	path      string
	at        Position
	damage    Damage
	restarted bool
}

func follow(t *testing.T, content string) *follower {
	f := &follower{t: t, path: filepath.Join(t.TempDir(), "lines")}
	f.write(os.O_TRUNC, content)
	return f
}

func (f *follower) write(mode int, content string) {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		f.t.Fatal(err)
	}
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Close()); err != nil {
		f.t.Fatal(err)
	}
}

func (f *follower) read() []string {
	file, err := Open(f.path, f.at)
	if err != nil {
		f.t.Fatal(err)
	}
	lines := drain(file)
	if err := errors.Join(file.Close(), file.Err()); err != nil {
		f.t.Fatal(err)
	}
	f.at, f.restarted = file.Position(), file.Restarted()
	f.damage.NULs += file.Damage().NULs
	f.damage.Oversize += file.Damage().Oversize
	return lines
}

func (f *follower) expect(want ...string) {
	f.t.Helper()
	if got := f.read(); !slices.Equal(got, want) {
		f.t.Fatalf("got %.40q, want %.40q", got, want)
	}
}

func drain(file *File) (lines []string) {
	for line, ok := file.Next(); ok; line, ok = file.Next() {
		lines = append(lines, string(line.Bytes))
	}
	return lines
}

func TestLines(t *testing.T) {
	long := strings.Repeat("x", 3*windowSize)
	for _, c := range []struct {
		name, content string
		want          []string
		nuls          int
	}{
		{"empty", "", nil, 0},
		{"blank lines", "\na\n \t\n\r\nb\n", []string{"a", "b"}, 0},
		{"a byte-order mark alone, and on a later line", "\uFEFF\n\uFEFFa\xff\n", []string{"a\xff"}, 0},
		{"what only resembles a byte-order mark", "\uFFFDa\n\xef\n\xff\xfea\n", []string{"\uFFFDa", "\xef", "\xff\xfea"}, 0},
		{"CRLF and a byte-order mark", "\uFEFFa\r\nb\r\n", []string{"a", "b"}, 0},
		{"other line separators", "a\u2028b\rc\n", []string{"a\u2028b\rc"}, 0},
		{"NULs before a record", "a\n\x00\x00b\n", []string{"a", "b"}, 1},
		{"NULs between records", "a\x00\x00b\x00c\nd\x00\n", []string{"a", "b", "c", "d"}, 2},
		{"NULs at the end", "a" + strings.Repeat("\x00", 2*windowSize), []string{"a"}, 1},
		{"longer than the window", "a\n" + long + "\nb\n", []string{"a", long, "b"}, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := follow(t, c.content)
			f.expect(c.want...)
			f.expect()
			if f.damage != (Damage{NULs: c.nuls}) || f.restarted {
				t.Errorf("damage %+v, restarted %v; want %d lines with NULs", f.damage, f.restarted, c.nuls)
			}

			stream := FromReader(iotest.HalfReader(strings.NewReader(c.content)))
			defer stream.Close()
			if got := drain(stream); !slices.Equal(got, c.want) || stream.Position() != f.at {
				t.Errorf("as a stream: %.40q at %+v, want %+v", got, stream.Position(), f.at)
			}
		})
	}
}

func TestAPartialLineWaitsForItsEnd(t *testing.T) {
	for _, size := range []int{3, 2 * windowSize} {
		half := strings.Repeat("x", size)
		f := follow(t, "a\n"+half)
		f.expect("a")
		f.write(os.O_APPEND, half+"\r")
		f.expect()
		f.write(os.O_APPEND, "\n")
		f.expect(half + half)
	}
}

func TestARewrittenFileIsReadAgain(t *testing.T) {
	middle := strings.Repeat("m", 3*sampleSize)
	for name, lines := range map[string][]string{
		"cut short":         {"first"},
		"emptied":           nil,
		"with another head": {"FIRST", middle, "last", "more"},
		"with another end":  {"first", middle, "LAST"},
	} {
		t.Run(name, func(t *testing.T) {
			f := follow(t, "first\n"+middle+"\nlast\n")
			f.read()
			f.write(os.O_TRUNC, strings.Join(append(lines, ""), "\n"))
			if f.expect(lines...); !f.restarted {
				t.Error("the rewrite was not reported")
			}
			if f.expect(); f.restarted {
				t.Error("the rewrite was reported twice")
			}
		})
	}
}

func TestAFileReplacedByALongerCopyIsNotReadAgain(t *testing.T) {
	f := follow(t, "a\n")
	f.expect("a")
	if err := os.Rename(follow(t, "a\nb\n").path, f.path); err != nil {
		t.Fatal(err)
	}
	f.expect("b")
}

func TestAnOversizeLineIsSkippedWithoutBeingHeld(t *testing.T) {
	f := follow(t, "before\n")
	chunk := strings.Repeat("x", MaxLine/64)
	for range 64 {
		f.write(os.O_APPEND, chunk)
	}
	var start, end runtime.MemStats
	runtime.ReadMemStats(&start)
	f.expect("before")
	f.write(os.O_APPEND, "x\nafter\n")
	f.expect("after")
	runtime.ReadMemStats(&end)
	if f.damage != (Damage{Oversize: 1}) {
		t.Errorf("damage %+v, want one oversize line", f.damage)
	}
	if allocated := end.TotalAlloc - start.TotalAlloc; allocated > MaxLine/16 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

func TestHowAFileGrowsChangesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lines")
	piece := rapid.SampledFrom([]string{"a", "bc", "\n", "\n", "\r", " ", "\x00", strings.Repeat("s", sampleSize-1), strings.Repeat("w", windowSize/2)})
	rapid.Check(t, func(t *rapid.T) {
		f := &follower{t: t, path: path}
		f.write(os.O_TRUNC, "")
		var lines []string
		for _, pieces := range rapid.SliceOfN(rapid.SliceOfN(piece, 0, 4), 0, 6).Draw(t, "writes") {
			f.write(os.O_APPEND, strings.Join(pieces, ""))
			if lines = append(lines, f.read()...); f.restarted {
				t.Fatal("an append was taken for a rewrite")
			}
		}
		once := &follower{t: t, path: path}
		once.expect(lines...)
		// Partial only spares a search, and follows how large the window had grown.
		if once.at.Offset != f.at.Offset || once.at.Fingerprint != f.at.Fingerprint || once.damage != f.damage {
			t.Fatalf("in one read: %+v %+v; in steps: %+v %+v", once.at, once.damage, f.at, f.damage)
		}
	})
}

func TestLineAtFindsALineAgain(t *testing.T) {
	f := follow(t, "\uFEFFa\r\n\x00\x00b\n\npartial")
	file, err := Open(f.path, Position{})
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for line, ok := file.Next(); ok; line, ok = file.Next() {
		if got, err := LineAt(f.path, line.Offset); err != nil || !bytes.Equal(got, line.Bytes) {
			t.Errorf("at %d: got %q, %v; want %q", line.Offset, got, err, line.Bytes)
		}
	}
	for _, offset := range []int64{6, 11, 99} {
		if got, err := LineAt(f.path, offset); !errors.Is(err, ErrNoLine) {
			t.Errorf("at %d: got %q, %v; want ErrNoLine", offset, got, err)
		}
	}
}

func TestErrorsAreReported(t *testing.T) {
	dir := t.TempDir()
	if _, err := Open(filepath.Join(dir, "missing"), Position{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	if _, err := Open(dir, Position{}); err == nil {
		t.Error("a folder was opened")
	}
	stream := FromReader(iotest.TimeoutReader(strings.NewReader("a\nb")))
	defer stream.Close()
	if got := drain(stream); !slices.Equal(got, []string{"a"}) || !errors.Is(stream.Err(), iotest.ErrTimeout) {
		t.Errorf("a failing stream: %q, %v", got, stream.Err())
	}
}

func TestAFileIsStaleUntilItsStampCanBeTrusted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	var f Freshness
	if !f.Stale(path) || f.Stale(path) {
		t.Error("a missing file must be read once")
	}
	old := time.Now().Add(-time.Hour)
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, old, old)); err != nil {
		t.Fatal(err)
	}
	if !f.Stale(path) || f.Stale(path) {
		t.Error("a file that changed long ago must be read once")
	}
	if f.Distrust(); !f.Stale(path) || f.Stale(path) {
		t.Error("a file must be read once more after Distrust")
	}
}
