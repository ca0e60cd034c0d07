// Package demo shows ccbus at work with no agent and no account. The workers are
// simulated; their files and sockets, the daemon and the client are the real ones.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
)

// Stage is a throw-away home with a daemon of its own.
type Stage struct {
	// Client reaches that daemon, and never starts another.
	Client *bus.Client

	box        *sandbox.Sandbox
	stopDaemon func()
	workers    []*claudesim.Session
}

// Open runs the daemon of the ccbus binary at program in a new home. It is a
// process of its own, so that nothing in this one's environment can lead it to
// the user's agents. The caller must Close the stage.
func Open(ctx context.Context, program string) (*Stage, error) {
	box, err := sandbox.New()
	if err != nil {
		return nil, err
	}
	s := &Stage{box: box, stopDaemon: func() {}}
	if err := s.startDaemon(ctx, program); err != nil {
		return nil, errors.Join(fmt.Errorf("start the demo's daemon: %w", err), s.Close())
	}
	return s, nil
}

func (s *Stage) startDaemon(ctx context.Context, program string) error {
	var log bytes.Buffer
	cmd := exec.Command(program, "serve")
	cmd.Dir, cmd.Env, cmd.Stderr = s.box.Home, append(s.box.Env(), "CCBUS_MACHINE=demo"), &log
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // Its log says more.
	}()
	s.stopDaemon = func() {
		_ = cmd.Process.Kill() // Its store is about to be removed.
		<-ended
	}
	for {
		var err error
		if s.Client, err = bus.Connect(ctx, bus.Options{Home: s.box.BusHome, NoStart: true}); err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ended:
			return fmt.Errorf("%s: %s", cmd.ProcessState, bytes.TrimSpace(log.Bytes()))
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Home is the folder that holds all that the demo writes.
func (s *Stage) Home() string { return s.box.Home }

// Close ends the daemon and the workers, and removes the home.
func (s *Stage) Close() error {
	if s.Client != nil {
		s.Client.Close()
	}
	s.stopDaemon()
	for _, worker := range s.workers {
		_ = worker.Close() // A Ctrl-C may have ended its process already.
	}
	return s.box.Close()
}

// hire starts a worker in a folder of the home, and waits until the daemon sees it.
func (s *Stage) hire(ctx context.Context, name, folder string, opts claudesim.Options) (*claudesim.Session, error) {
	opts.Name, opts.Branch, opts.Cwd, opts.FlushLag = name, "feature/"+name, s.box.Path(folder), claudesim.ClientFlushLag
	worker, err := claudesim.Start(s.box, opts)
	if err != nil {
		return nil, err
	}
	s.workers = append(s.workers, worker)
	_, err = s.Client.Wait(ctx, bus.WaitRequest{Session: name, Until: bus.UntilAlive})
	return worker, err
}

// asLead names the sender, which would else be the user, or the session that runs the demo.
func asLead(ctx context.Context) context.Context {
	return bus.WithCaller(ctx, bus.Caller{Name: "lead"})
}

// working is a turn that runs a tool for a while and then replies.
func working(d time.Duration, reply string) claudesim.Turn {
	return claudesim.Turn{claudesim.Tool(claudesim.For(d)), claudesim.Reply(reply)}
}
