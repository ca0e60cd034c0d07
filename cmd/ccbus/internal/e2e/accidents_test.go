package e2e

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config/paths"
)

var (
	everyAccident = flag.Bool("every-accident", false, "bring each accident on each file of the store, and not a sample")
	accidentSeed  = flag.Uint64("accident-seed", 1, "choose the sample, where a file is cut or flipped, and when the night's daemon is killed")
)

// The harms that come to a file.
const (
	deleted   = "deleted"
	truncated = "truncated"
	flipped   = "flipped"
	// rotted is a flipped bit that leaves the file's time as it was.
	rotted = "rotted"
)

// What has become of the daemon when the harm is done.
const (
	running = "running"
	killed  = "killed"
	stopped = "stopped"
)

const (
	logFolder   = "store/jetstream/$G/streams/CCBUS_LOG"
	viewsFolder = "store/jetstream/$G/streams/CCBUS_VIEWS"
)

// accident is a harm to a path in the state folder.
type accident struct{ path, harm, daemon string }

// usualAccidents are in every sample.
var usualAccidents = []accident{
	{".", deleted, running},
	{"store", deleted, running},
	{"store", deleted, stopped},
	{logFolder + "/msgs/1.blk", rotted, running},
	{logFolder + "/msgs/2.blk", truncated, killed},
	{logFolder + "/meta.sum", deleted, killed},
}

func (a accident) happen(home string, random *rand.Rand) error {
	path := filepath.Join(home, a.path)
	if a.harm == deleted {
		// A running daemon may put files back while they are being removed.
		if err := os.RemoveAll(path); err != nil && a.daemon != running {
			return err
		}
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // The server keeps some files only while it is stopped.
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	at, one := random.Int64N(info.Size()), []byte{0}
	if a.harm == truncated {
		return file.Truncate(at)
	}
	_, unread := file.ReadAt(one, at)
	one[0] ^= 1 << random.IntN(8)
	if _, err = file.WriteAt(one, at); err == nil && a.harm == rotted {
		err = os.Chtimes(path, time.Time{}, info.ModTime())
	}
	return errors.Join(unread, err)
}

// accidentsIn returns each harm to each file in a state folder, and the loss of each folder.
func accidentsIn(t *testing.T, home string) (all []accident) {
	livetest.Must(t, fs.WalkDir(os.DirFS(home), ".", func(path string, entry fs.DirEntry, err error) error {
		for _, daemon := range []string{running, killed, stopped} {
			for _, harm := range []string{deleted, truncated, flipped, rotted} {
				// Nothing is left to tell of a state folder that is deleted while no daemon runs.
				if (harm == deleted || !entry.IsDir()) && (daemon == running || harm != rotted && path != ".") {
					all = append(all, accident{path, harm, daemon})
				}
			}
		}
		return err
	}))
	return all
}

// sendAll stores each body for a session, on a connection of its own.
func (c *cli) sendAll(to string, bodies ...string) {
	c.t.Helper()
	client := c.connect()
	defer client.Close()
	for _, body := range bodies {
		_, err := client.Send(c.t.Context(), bus.Message{To: to, Body: body})
		livetest.Must(c.t, err)
	}
}

// crash kills the daemon, which needs none of its files for that.
func (c *cli) crash(pid int) {
	c.t.Helper()
	daemon, err := os.FindProcess(pid)
	livetest.Must(c.t, errors.Join(err, daemon.Kill()))
	livetest.WaitFor(c.t, "the daemon to die", func() bool { return !paths.Locked(paths.Under(c.box.BusHome).Lock()) })
}

// usedStore leaves a stopped daemon with every kind of file, and a full block in its log. It returns the waiting messages.
func usedStore(c *cli) (session string, waiting []string) {
	away := c.replier("away", "done")
	done := query[bus.Receipt](c, "send", "away", "done with", "--await-ack")
	away.Exit()
	c.run(0, "wait", away.ID(), "--until", "gone")
	c.run(0, "forget", string(done.MessageID))
	_, nc := durableConsumer(c.t.Context(), c.t.(*testing.T), c, true)
	nc.Close()
	for n := range 36 {
		waiting = append(waiting, fmt.Sprintf("old-%d", n))
		c.sendAll(away.ID(), waiting[n]+strings.Repeat(" and so on", 25_000))
	}
	c.run(0, "stop")
	return away.ID(), waiting
}

func TestNoAccidentToTheStoreLosesAMessageInSilence(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a file that is open cannot be deleted")
	}
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	session, waiting := usedStore(c)
	used := t.TempDir()
	livetest.Must(t, os.CopyFS(used, os.DirFS(c.box.BusHome)))
	all := accidentsIn(t, used)
	for _, usual := range usualAccidents {
		if !slices.Contains(all, usual) {
			t.Fatalf("the store has no %s", usual.path)
		}
	}
	chosen := slices.Clone(usualAccidents)
	for _, i := range rand.New(rand.NewPCG(*accidentSeed, 0)).Perm(len(all))[:2] {
		chosen = append(chosen, all[i])
	}
	if *everyAccident {
		chosen = all
	}
	for _, a := range chosen {
		t.Run(fmt.Sprint(strings.NewReplacer(logFolder, "log", viewsFolder, "views", "/", ",").Replace(a.path), " ", a.harm, " ", a.daemon), func(t *testing.T) {
			c := newCLI(t, c.box)
			livetest.Must(t, errors.Join(os.RemoveAll(c.box.BusHome), os.CopyFS(c.box.BusHome, os.DirFS(used))))
			c.survive(a, rand.New(rand.NewPCG(*accidentSeed, uint64(slices.Index(all, a)))), session, waiting)
		})
	}
}

// survive sends messages before an accident and after it, kills the daemon, and looks at what is left.
func (c *cli) survive(a accident, random *rand.Rand, session string, waiting []string) {
	before, after := []string{"before-1", "before-2", "before-3"}, []string{"after-1", "after-2", "after-3"}
	c.sendAll(session, before...)
	connected, pid := c.connect(), c.status().PID
	switch a.daemon {
	case killed:
		c.crash(pid)
	case stopped:
		c.run(0, "stop")
	}
	livetest.Must(c.t, a.happen(c.box.BusHome, random))
	// A flipped bit can make the format a newer one. The refusal says what to do.
	startAgain := func() {
		if o := c.start("ls")(); a.path == "store/format" && strings.Contains(o.stderr, "delete the damaged file") {
			livetest.Must(c.t, os.Remove(filepath.Join(c.box.BusHome, a.path)))
		} else {
			o.want(c.t, 0)
		}
	}
	if a.daemon != running || a.path == "." || random.IntN(2) == 0 {
		startAgain()
	}
	for _, body := range after {
		_, err := connected.Send(c.t.Context(), bus.Message{To: session, Body: body})
		livetest.Must(c.t, err)
	}
	told, err := connected.Status(c.t.Context())
	livetest.Must(c.t, err)
	c.crash(told.PID)
	startAgain()

	receipts, problems := c.receipts(session), c.status().Store.Problems
	lost := func(bodies []string) []string {
		return slices.DeleteFunc(slices.Clone(bodies), func(body string) bool {
			return slices.ContainsFunc(receipts, func(r bus.Receipt) bool {
				return r.State == bus.Stored && strings.HasPrefix(string(r.Preview)+" ", body+" ")
			})
		})
	}
	earlier := lost(slices.Concat(waiting, before))
	reported := slices.ContainsFunc(problems, func(p string) bool { return strings.Contains(p, "are lost") })
	foundAtTheStart := a.daemon == running && len(told.Store.Problems) == 0
	switch later := lost(after); {
	case len(later) > 0:
		c.t.Errorf("%q were accepted after the accident, and are lost: %q", later, problems)
	case len(earlier) > 0 && (!reported || a.daemon == running && a.harm != rotted):
		c.t.Errorf("%q are lost: %q", earlier, problems)
	case len(problems) != len(told.Store.Problems) && !foundAtTheStart:
		c.t.Errorf("the report was %q, and after a restart is %q", told.Store.Problems, problems)
	case len(problems) == 0 && slices.Contains(usualAccidents, a):
		c.t.Error("the damage is not reported")
	}
	if status := query[bus.Status](c, "rebuild", "--dismiss-damage"); len(status.Store.Problems) > 0 || len(c.receipts(session)) != len(receipts) {
		c.t.Errorf("a rebuild leaves %d of %d receipts, and %q", len(c.receipts(session)), len(receipts), status.Store.Problems)
	}
}

func TestADaemonWhoseDeletedFolderAnotherHasTakenReportsItsMessages(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a file that is open cannot be deleted")
	}
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	away := c.replier("away", "done")
	c.run(0, "send", "away", "hello", "--await-ack")
	away.Exit()
	lost, first := query[bus.Receipt](c, "send", away.ID(), "waiting"), fmt.Sprint(c.status().PID)
	c.launch(c.command("kill", "-STOP", first))().want(t, 0)
	// With another folder for temporary files, the second daemon cannot know of the first.
	err, second := os.RemoveAll(c.box.BusHome), newCLI(t, c.box, "TMPDIR="+t.TempDir())
	sent := second.start("send", away.ID(), "later")()
	c.launch(c.command("kill", "-CONT", first))().want(t, 0)
	livetest.Must(t, err)
	sent.want(t, 0)
	livetest.WaitFor(t, "the report", func() bool { return strings.Contains(second.run(0, "status"), string(lost.MessageID)) })
	second.killDaemon()
	if receipts := second.receipts(away.ID()); receipts[len(receipts)-1].Preview != "later" {
		t.Errorf("the receipts are %+v", receipts)
	}
}
