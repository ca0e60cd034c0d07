package commands

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gofrs/flock"

	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/userservice"
	"github.com/ccbus/ccbus/config/paths"
)

// This file hands the daemon over to the service and back, so that no two start at once.

func installService(ctx context.Context, p paths.Paths, s *userservice.Service, plan setup.Plan) error {
	release, err := holdStarts(ctx, p)
	if err != nil {
		return err
	}
	defer release()
	isNew := !s.HasFile()
	if _, err := plan.Apply(ctx); err != nil {
		return err
	}
	if err := s.Run(ctx, s.Registration()); err != nil {
		if undo, failed := s.UninstallPlan(); isNew && failed == nil {
			_, failed = undo.Apply(ctx)
			return errors.Join(err, failed)
		}
		return err
	}
	if err := stopForService(ctx, p, s, cli.IsDetached); err != nil {
		return err
	}
	if paths.Locked(p.Lock()) { // Someone runs that daemon in the foreground, so the service stands by.
		return s.Run(ctx, s.Restart())
	}
	if err := s.Start(ctx, func() bool { return userservice.IsServing(p) }); err != nil {
		return fmt.Errorf("the service is installed, but %w; see %s", err, p.DaemonLog())
	}
	return nil
}

// holdStarts keeps every command from starting a daemon until release is called. One that waits or watches would do so at once.
func holdStarts(ctx context.Context, p paths.Paths) (release func(), err error) {
	lock := flock.New(p.StartLock())
	if err = p.Ensure(); err == nil {
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	return func() { _ = lock.Close() }, err
}

// stopForService ends the service's process, and the daemon if it is the service's or if also accepts its pid.
func stopForService(ctx context.Context, p paths.Paths, s *userservice.Service, also func(paths.Paths, int) bool) error {
	if err := s.EndWait(ctx); err != nil {
		return err
	}
	client, err := cli.RunningDaemon(ctx, p)
	if client == nil {
		return err
	}
	defer client.Close()
	status, err := client.Status(ctx)
	if err == nil && (userservice.IsServing(p) || also(p, status.PID)) {
		err = client.Stop(ctx)
	}
	return err
}

func uninstallService(ctx context.Context, p paths.Paths, s *userservice.Service, plan setup.Plan, before, after []userservice.Command) error {
	release, err := holdStarts(ctx, p)
	if err != nil {
		return err
	}
	defer release()
	if err := stopForService(ctx, p, s, func(paths.Paths, int) bool { return false }); err != nil {
		return err
	}
	if err := s.Run(ctx, before); err != nil {
		return err
	}
	if _, err := plan.Apply(ctx); err != nil {
		return err
	}
	return s.Run(ctx, after)
}

// startedByService has an installed service start the daemon, so that it is started again after a crash. It reports
// whether a daemon now answers. If none does, the caller starts one itself, for which the service then stands by.
func startedByService(ctx context.Context, p paths.Paths) bool {
	s, _ := userservice.Installed(p)
	if s == nil || !s.HasFile() || setup.CheckProgram(s.Program) != nil {
		return false
	}
	return s.Start(ctx, func() bool {
		client, err := bus.Connect(ctx, bus.Options{NoStart: true})
		if err == nil {
			client.Close()
		}
		return err == nil
	}) == nil
}

// endServicesWait keeps a service that stands by from taking over from a daemon that is about to be stopped.
func endServicesWait(ctx context.Context, p paths.Paths) error {
	if !userservice.IsActive(p) {
		return nil
	}
	s, err := userservice.Find(p)
	if err != nil {
		return err
	}
	return s.EndWait(ctx)
}
