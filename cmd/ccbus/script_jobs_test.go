package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// job is a program that a script runs in the background. Unlike testscript's own,
// its output can be read while it runs, and its exit code is known.
type job struct {
	process *os.Process
	done    chan struct{}
	err     error
}

// command prepares a program with the sandbox's variables, as the script may have changed them.
func (s *script) command(args []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = s.MkAbs(".")
	for _, pair := range append(s.box.Env(), "CCBUS_MACHINE=", "GOCOVERDIR=") {
		name, _, _ := strings.Cut(pair, "=")
		cmd.Env = append(cmd.Env, name+"="+s.Getenv(name))
	}
	return cmd
}

// start NAME PROGRAM ARG... runs a program in the background, with its output in NAME.out and NAME.err.
func cmdStart(s *script, args []string) {
	create := func(suffix string) *os.File {
		file, err := os.Create(s.MkAbs(args[0] + suffix))
		s.Check(err)
		return file
	}
	stdout, stderr := create(".out"), create(".err")
	defer stdout.Close()
	defer stderr.Close()
	cmd := s.command(args[1:])
	cmd.Stdout, cmd.Stderr = stdout, stderr
	s.Check(cmd.Start())
	j := &job{process: cmd.Process, done: make(chan struct{})}
	s.jobs[args[0]] = j
	go func() {
		j.err = cmd.Wait()
		close(j.done)
	}()
}

// signal NAME int|term|kill signals a job, or with NAME daemon the sandbox's daemon.
func cmdSignal(s *script, args []string) {
	signal := map[string]os.Signal{"int": os.Interrupt, "term": syscall.SIGTERM, "kill": os.Kill}[args[1]]
	if args[0] != "daemon" {
		s.Check(s.jobs[args[0]].process.Signal(signal))
		return
	}
	status, err := s.command([]string{"ccbus", "status", "--json"}).Output()
	s.Check(err)
	pid, err := lookUp(string(status), "pid")
	s.Check(err)
	daemon, err := os.FindProcess(s.number(pid))
	s.Check(err)
	s.Check(daemon.Signal(signal))
}

// finish NAME CODE waits for a job, whose output becomes stdout and stderr.
func cmdFinish(s *script, args []string) {
	j := s.jobs[args[0]]
	select {
	case <-j.done:
	case <-time.After(patience):
		s.Fatalf("%s is still running:\n%s", args[0], s.ReadFile(args[0]+".err"))
	}
	_, _ = s.Stdout().Write([]byte(s.ReadFile(args[0] + ".out")))
	_, _ = s.Stderr().Write([]byte(s.ReadFile(args[0] + ".err")))
	s.requireExit(args[1], j.err)
}

func (s *script) endJobs() {
	for _, j := range s.jobs {
		_ = j.process.Kill() // Most jobs have ended already.
		<-j.done
	}
}
