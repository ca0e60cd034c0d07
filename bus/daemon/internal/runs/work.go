package runs

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// orderVariable brings an order to the process that calls Work, whose streams may be a terminal.
const orderVariable = "CCBUS_WORK_ORDER"

// order is a Worker less its job's environment, which is that of the process.
type order struct {
	Worker Worker
	Folder folder
}

// workCommand prepares the process that calls Work.
func (s *supervisor) workCommand() (*exec.Cmd, error) {
	o := order{*s.Worker, s.folder}
	cmd := exec.Command(s.Work[0], s.Work[1:]...) //nolint:noctx // Its family is ended instead.
	cmd.Dir, cmd.Env, o.Worker.Job.Bus = o.Worker.Job.Dir, slices.Clone(o.Worker.Job.Env), cmd.Path
	if o.Worker.Job.Env, o.Worker.Job.Terminal = nil, s.Terminal != (Terminal{}); o.Worker.Job.Terminal {
		for _, name := range []string{"TMUX", "TMUX_PANE", "TERM"} {
			cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
		}
	}
	var encoded bytes.Buffer
	err := send(&encoded, o)
	cmd.Env = append(cmd.Env, orderVariable+"="+base64.StdEncoding.EncodeToString(encoded.Bytes()))
	return cmd, err
}

// Work is the whole work of a worker's first process. adapterFor returns a client's adapter, or nil.
func Work(adapterFor func(events.Client, adapters.Job) adapters.Adapter) error {
	ctx, cancel := untilSignalled()
	defer cancel()
	var o order
	err := receiver(base64.NewDecoder(base64.StdEncoding, strings.NewReader(os.Getenv(orderVariable)))).Decode(&o)
	if err = errors.Join(err, os.Unsetenv(orderVariable)); err != nil {
		return fmt.Errorf("only a supervisor can run this command: %w", err)
	}
	job := o.Worker.Job
	var announcing sync.WaitGroup
	working, done := context.WithCancel(ctx)
	job.Env = append(os.Environ(), adapters.WorkerVariable+"=1")
	job.Hosting = func(hosted adapters.Hosted) { announcing.Go(func() { o.Folder.announce(working, hosted) }) }
	if worker, can := adapterFor(o.Worker.Client, job).(adapters.Worker); can {
		err = worker.Work(working, job)
	} else {
		err = fmt.Errorf("%w: this version of ccbus has no worker for %q", adapters.ErrCannotWork, o.Worker.Client)
	}
	done()
	announcing.Wait()
	if err == nil {
		return nil
	}
	end := End{How: events.RunFailed, Cause: job.Secrets().Conceal(err.Error())}
	if errors.Is(err, adapters.ErrCannotWork) {
		end.How = events.RunNotStarted
	}
	if o.Folder.write(failureFile, end) != nil {
		return err
	}
	return nil
}

// announce keeps the session in the run's folder until ctx ends, since the daemon may be away while that is deleted or the disk is full.
func (f folder) announce(ctx context.Context, hosted adapters.Hosted) {
	for ctx.Err() == nil {
		if !f.has(hostedFile) {
			_ = f.write(hostedFile, hosted) // The next turn tries again.
		}
		select {
		case <-ctx.Done():
		case <-time.After(5 * time.Second):
		}
	}
}
