package store

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
)

var (
	stride   = flag.Int("stride", 37, "tear the log at every so many bytes")
	kills    = flag.Int("kills", 6, "kill an appending process so many times")
	appendIn = flag.String("append-in", "", "be that process, on the store in this `folder`")
)

func open(t testing.TB, home string) *Store {
	s, err := Open(t.Context(), Options{Paths: paths.Under(home), Machine: "here", Logger: slog.New(slog.DiscardHandler)})
	livetest.Must(t, err)
	t.Cleanup(s.Close)
	return s
}

// decision returns a frame for each of so many sessions.
func decision(sessions int) (frames []events.Frame) {
	for i := range sessions {
		frames = append(frames, events.Frame{Session: events.SessionID(fmt.Sprint("s", i)), Seq: 1, Events: []events.Event{events.Sealed{}}})
	}
	return frames
}

func (s *Store) mustAppend(t testing.TB, frames []events.Frame) []Position {
	positions, err := s.Log.Append(frames)
	livetest.Must(t, err)
	return positions
}

func (s *Store) count(t *testing.T, session events.SessionID) (frames int) {
	livetest.Must(t, s.Log.Read(t.Context(), session, 0, func(Position, events.Frame) bool {
		frames++
		return true
	}))
	return frames
}

// tear returns a copy of a closed store whose log ends after so many bytes. The copy lacks the
// server's own spare copy of the last append, as after a start on a full disk.
func tear(t *testing.T, home string, size int64) string {
	torn := t.TempDir()
	livetest.Must(t, os.CopyFS(torn, os.DirFS(home)))
	livetest.Must(t, errors.Join(os.Truncate(logFile(torn, "1.blk"), size), os.Remove(logFile(torn, "index.db"))))
	return torn
}

func logFile(home, name string) string {
	return filepath.Join(paths.Under(home).Store(), "jetstream", "$G", "streams", wire.LogStream, "msgs", name)
}

func logSize(t *testing.T, home string) int64 {
	info, err := os.Stat(logFile(home, "1.blk"))
	livetest.Must(t, err)
	return info.Size()
}

func TestATornAppendLeavesNoFrame(t *testing.T) {
	home := t.TempDir()
	s := open(t, home)
	s.mustAppend(t, decision(2))
	before := logSize(t, home)
	s.mustAppend(t, decision(3))
	s.Close()
	for size := logSize(t, home) - 1; size >= before; size -= int64(*stride) {
		torn := tear(t, home, size)
		s := open(t, torn)
		if frames := s.count(t, ""); frames != 2 {
			t.Fatalf("torn %d bytes into the second append, the log has %d frames, want the 2 of the first", size-before, frames)
		}
		s.mustAppend(t, decision(1))
		s.Close()
		if s = open(t, torn); s.count(t, "") != 3 || s.count(t, "s1") != 1 {
			t.Fatalf("torn %d bytes in, a frame of the append came back after a restart", size-before)
		}
		s.Close()
	}
}

// The server's own limit for a batch is 1,000 messages.
func TestALargeAppendIsOneBatchToo(t *testing.T) {
	home := t.TempDir()
	s := open(t, home)
	if positions := s.mustAppend(t, decision(1010)); len(positions) != 1010 || positions[0] != 1 || positions[1009] != 1010 || s.count(t, "") != 1010 {
		t.Fatalf("the positions are %v", positions)
	}
	s.Close()
	if frames := open(t, tear(t, home, logSize(t, home)-1)).count(t, ""); frames != 0 {
		t.Errorf("%d frames of a torn append are left", frames)
	}
}

func TestATornAppendThatBeginsABlockTakesNoFrameFromTheBlockBefore(t *testing.T) {
	home := t.TempDir()
	s := open(t, home)
	large := decision(2)
	large[0].Cursor = make(events.Cursor, 5<<20)
	s.mustAppend(t, large)
	s.mustAppend(t, large)
	livetest.WaitFor(t, "the full block to be compressed", func() bool { return logSize(t, home) < 1<<20 })
	s.Close()
	livetest.Must(t, errors.Join(os.Remove(logFile(home, "index.db")), os.Remove(s.ledger.path)))
	for _, size := range []int64{0, 1 << 20} {
		torn := t.TempDir()
		livetest.Must(t, errors.Join(os.CopyFS(torn, os.DirFS(home)), os.Truncate(logFile(torn, "2.blk"), size)))
		for want := 2; want < 5; want++ {
			s := open(t, torn)
			if frames := s.count(t, ""); frames != want || s.Damage.Any() {
				t.Fatalf("torn at %d, the log has %d frames, want %d; the damage is %+v", size, frames, want, s.Damage)
			}
			s.mustAppend(t, decision(1))
			s.Close()
		}
	}
}

func TestAKillLeavesAllOfAnAppendOrNone(t *testing.T) {
	const each = 7
	if *appendIn != "" {
		for s := open(t, *appendIn); ; {
			fmt.Println(s.mustAppend(t, decision(each))[each-1])
		}
	}
	home := t.TempDir()
	for kill := range *kills {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name(), "-append-in", home)
		child.Env = livetest.Sandbox(t).Env()
		out, err := child.StdoutPipe()
		livetest.Must(t, errors.Join(err, child.Start()))
		var acked int
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if acked == 0 {
				time.AfterFunc(time.Duration(kill%50)*700*time.Microsecond, func() { _ = child.Process.Kill() })
			}
			_, err := fmt.Sscan(lines.Text(), &acked)
			livetest.Must(t, err)
		}
		_ = child.Wait() // It was killed.
		s := open(t, home)
		extent, err := s.Log.Extent(t.Context())
		livetest.Must(t, err)
		if frames := s.count(t, ""); acked == 0 || frames < acked || frames%each != 0 || extent.Frames != uint64(extent.Last) || s.Damage.Any() {
			t.Fatalf("%d frames were acked in appends of %d, and the log has %d: %+v", acked, each, frames, extent)
		}
		s.Close()
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, frames := range []int{1, 2, 4, 8, 500} {
		b.Run(fmt.Sprint(frames), func(b *testing.B) {
			for s := open(b, b.TempDir()); b.Loop(); {
				s.mustAppend(b, decision(frames))
			}
		})
	}
}

func TestAKillWhileTheStreamsAreMadeIsNoDamage(t *testing.T) {
	home := t.TempDir()
	s := open(t, home)
	s.Close()
	// The server writes a stream's settings, and then their checksum.
	for _, f := range []*folder{s.Log.files, s.Views.files} {
		livetest.Must(t, os.Remove(filepath.Join(f.dir, "meta.sum")))
	}
	s = open(t, home)
	s.mustAppend(t, decision(1))
	s.Views.Add(1, Changed{Sessions: []bus.Session{{Machine: "here", SessionID: "s0"}}}, false)
	livetest.Must(t, errors.Join(s.Views.Flush(), s.Check(EveryByte)))
	if findings, _ := s.Report.Findings(); len(findings) > 0 {
		t.Errorf("the report is %q", findings)
	}
}
