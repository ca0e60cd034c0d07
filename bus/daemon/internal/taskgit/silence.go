package taskgit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// errSilent is why a git was ended whose connection has hung. Neither git nor ssh gives up on one by itself.
var errSilent = errors.New("the remote has not answered")

// watched returns a runner whose git is ended when it has written nothing for a time. That git must be asked for its progress.
func (r runner) watched(silence time.Duration) runner {
	r.silence = silence
	return r
}

// watch returns the context of one git, and the writer for what that says.
func (r runner) watch(said io.Writer) (_ context.Context, _ io.Writer, stop func()) {
	if r.silence == 0 {
		return r.ctx, said, func() {}
	}
	ctx, cancel := context.WithCancelCause(r.ctx)
	timer := time.AfterFunc(r.silence, func() { cancel(fmt.Errorf("%w for %v", errSilent, r.silence)) })
	return ctx, &signOfLife{said, timer, r.silence}, func() { timer.Stop(); cancel(nil) }
}

type signOfLife struct {
	to      io.Writer
	timer   *time.Timer
	silence time.Duration
}

func (s *signOfLife) Write(p []byte) (int, error) {
	s.timer.Reset(s.silence)
	return s.to.Write(p)
}
