package config

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/ccbus/ccbus/config/paths"
)

// An editor may save by moving the file away or emptying it, and then writing it in pieces.
const (
	// settleTime is how long changed files must stay the same before they are read, and mostSettles bounds that wait.
	settleTime  = 50 * time.Millisecond
	mostSettles = 20
	// blankTime is how long config.yaml must be empty or missing before that counts.
	blankTime = 5 * time.Second
	// retryTime is how often a bad file is tried again, since the cause may lie outside it.
	retryTime = 5 * time.Second
	// trustTime is how long a file must have stood before the default retention may erase what it kept before.
	trustTime = 10 * time.Minute
)

// Reading is what a [Follower] has made of the files.
type Reading struct {
	// Config is the last good settings. It is another pointer after each change.
	Config *Config
	// Settings is Config as it is shown to the user.
	Settings []Setting
	// Problem says why the files, as they are now, are not in effect.
	Problem error
	// Provisional means that nothing may be erased by Config.Retention yet. It is the default, and the
	// line that gives a longer one may not have been written so far.
	Provisional bool
}

// Follower keeps the settings up with their files. It compares what the files hold, so it makes no
// difference how they are saved, where a link leads, or whether they exist. It is safe for concurrent use.
type Follower struct {
	keys  keySet
	paths paths.Paths
	flags *pflag.FlagSet

	mu      sync.Mutex
	reading Reading
	// read is what the files held for that reading, and changedAt is when that was made.
	read      contents
	changedAt time.Time
	// blankSince is when config.yaml was first found to have lost all of its text, or zero.
	blankSince time.Time
}

// contents is all that the settings depend on and that can change.
type contents struct{ file, rest string }

func contentsOf(p paths.Paths) contents {
	data, err := os.ReadFile(p.ConfigFile())
	recorded, unread := os.ReadFile(p.Recorded())
	return contents{string(bytes.TrimRight(data, " \t\r\n")), fmt.Sprint(err, misnamed(p.ConfigFile(), err == nil), string(recorded), unread)}
}

// Follow is [Schema.Load] for a program that goes on running, and that may leave its working folder.
func (s Schema) Follow(p paths.Paths, flags *pflag.FlagSet) (*Follower, error) {
	f := &Follower{keys: s.keys(), paths: p, flags: flags, read: contentsOf(p)}
	workDir, _ := os.Getwd() // Without one, a relative path is refused.
	for i := range f.keys {
		f.keys[i].workDir = workDir
	}
	if info, err := os.Stat(p.ConfigFile()); err == nil {
		f.changedAt = info.ModTime()
	}
	f.load()
	return f, f.reading.Problem
}

// Read returns the settings that the files give now. That takes a moment if they have just changed.
func (f *Follower) Read() Reading {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := contentsOf(f.paths)
	for range mostSettles {
		if now == f.read && (f.reading.Problem == nil || time.Since(f.changedAt) < retryTime) || f.awaitsText(now) {
			break
		}
		time.Sleep(settleTime)
		before := now
		if now = contentsOf(f.paths); now == before {
			kept := f.reading
			f.load()
			if now = contentsOf(f.paths); now != before {
				f.reading = kept
				continue
			}
			f.read, f.changedAt = now, time.Now()
		}
	}
	if now == f.read {
		f.blankSince = time.Time{}
		f.trustInTime()
	}
	return f.reading
}

// awaitsText reports whether config.yaml has lost its text so lately that it may be about to be written.
func (f *Follower) awaitsText(now contents) bool {
	if now.file != "" || f.read.file == "" {
		f.blankSince = time.Time{}
		return false
	}
	if f.blankSince.IsZero() {
		f.blankSince = time.Now()
	}
	return time.Since(f.blankSince) < blankTime
}

func (f *Follower) load() {
	var next Config
	settings, err := f.keys.load(f.paths, f.flags, &next)
	if f.reading.Problem = err; err != nil {
		return
	}
	last := f.reading
	byDefault := slices.ContainsFunc(settings, func(s Setting) bool { return s.Key == "retention" && s.Origin == FromDefault })
	f.reading = Reading{Config: &next, Settings: settings, Provisional: byDefault && (last.Config == nil || last.Provisional || last.Config.Retention > next.Retention)}
}

func (f *Follower) trustInTime() {
	if f.reading.Problem == nil && time.Since(f.changedAt).Abs() >= trustTime {
		f.reading.Provisional = false
	}
}
