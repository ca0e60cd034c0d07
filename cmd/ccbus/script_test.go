package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
)

// patience bounds every wait in a script. Only a failing script waits so long.
const patience = 60 * time.Second

func TestMain(m *testing.M) {
	stamped := func(v string) func() {
		return func() { version = v; main() }
	}
	testscript.Main(m, map[string]func(){"ccbus": main, "simulated-claude": main, "ccbus-1.9": stamped("1.9.0"), "ccbus-1.10": stamped("v1.10.0")})
}

// TestScripts runs each scenario in testdata/script against a real daemon, in a
// home of its own. Beside testscript's commands they have:
//
//	exits CODE PROGRAM ARG...        run it, and require that exit code
//	json PATH REGEXP ...             stdout is JSON, and each value matches whole
//	failure CODE                     stderr is a JSON error with that code
//	capture VAR PATH                 set a variable from the JSON on stdout
//	until PATH REGEXP PROGRAM ARG... run it until its JSON matches
//	appears REGEXP FILE              wait until the file matches
//	fill FILE COUNT TEXT             append text, with Go's escapes, so many times
//	occupy VAR                       listen on a loopback port, and set VAR to it
//	flood SESSION COUNT              store so many messages, through package bus
//	start, signal, finish            see script_jobs_test.go
//	workers, turn, repo              see script_tasks_test.go
//	sim, open                        see script_sim_test.go
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:   filepath.Join("testdata", "script"),
		Setup: setUpScript,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": scripted(2, cmdExits), "json": scripted(2, cmdJSON), "failure": scripted(1, cmdFailure),
			"capture": scripted(2, cmdCapture), "until": scripted(3, cmdUntil), "appears": scripted(2, cmdAppears),
			"fill": scripted(3, cmdFill), "start": scripted(2, cmdStart), "signal": scripted(2, cmdSignal),
			"finish": scripted(2, cmdFinish), "sim": scripted(2, cmdSim), "open": scripted(1, cmdOpen),
			"occupy": scripted(1, cmdOccupy), "flood": scripted(2, cmdFlood),
			"workers": scripted(1, cmdWorkers), "turn": scripted(2, cmdTurn), "repo": scripted(1, cmdRepo),
		},
	})
}

// script is the state of one script.
type script struct {
	*testscript.TestScript
	box  *sandbox.Sandbox
	jobs map[string]*job
	sims simulators
}

type scriptKey struct{}

func setUpScript(env *testscript.Env) error {
	box, err := sandbox.New()
	if err != nil {
		return err
	}
	env.Vars = append(env.Vars, box.Env()...)
	env.Vars = append(env.Vars, "CCBUS_MACHINE=here", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
	s := &script{box: box, jobs: map[string]*job{}}
	env.Values[scriptKey{}] = s
	env.Defer(func() {
		s.endJobs()
		stop := exec.Command("ccbus", "stop")
		stop.Env = env.Vars
		if out, err := stop.CombinedOutput(); err != nil {
			env.T().Log(fmt.Sprintf("ccbus stop: %v: %s", err, out))
		}
		log, _ := os.ReadFile(filepath.Join(box.BusHome, "daemon.log"))
		if err := errors.Join(s.sims.close(), box.Close()); err != nil {
			env.T().Fatal(fmt.Sprintf("cleaning up: %v\ndaemon.log:\n%s", err, log))
		}
	})
	return nil
}

func scripted(least int, run func(*script, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < least {
			ts.Fatalf("takes no ! and at least %d arguments", least)
		}
		s := ts.Value(scriptKey{}).(*script)
		s.TestScript = ts
		run(s, args)
	}
}

func (s *script) number(text string) int {
	n, err := strconv.Atoi(text)
	s.Check(err)
	return n
}

func (s *script) requireExit(want string, err error) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		s.Check(err)
	}
	if code != s.number(want) {
		s.Fatalf("exit %d, want %s", code, want)
	}
}

func cmdExits(s *script, args []string) { s.requireExit(args[0], s.Exec(args[1], args[2:]...)) }

// lookUp follows a path such as history.0.state, where # is an array's length. A
// string comes back bare, and anything else as JSON.
func lookUp(document, path string) (string, error) {
	raw := json.RawMessage(document)
	for step := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		index, err := strconv.Atoi(step)
		switch {
		case json.Unmarshal(raw, &object) == nil && object[step] != nil:
			raw = object[step]
		case json.Unmarshal(raw, &array) == nil && array != nil && step == "#":
			return strconv.Itoa(len(array)), nil
		case err == nil && index < len(array):
			raw = array[index]
		default:
			return "", fmt.Errorf("no %s in %s", path, document)
		}
	}
	text := string(raw)
	_ = json.Unmarshal(raw, &text) // This changes text only if raw is a string.
	return text, nil
}

func matchAt(document, path, pattern string) error {
	value, err := lookUp(document, path)
	if err == nil && !regexp.MustCompile(`(?s)^(?:`+pattern+`)$`).MatchString(value) {
		err = fmt.Errorf("%s is %q, want %s", path, value, pattern)
	}
	return err
}

func cmdJSON(s *script, args []string) {
	for i := 0; i < len(args); i += 2 {
		s.Check(matchAt(s.ReadFile("stdout"), args[i], args[i+1]))
	}
}

func cmdFailure(s *script, args []string) {
	s.Check(matchAt(s.ReadFile("stderr"), "error.code", args[0]))
}

func cmdCapture(s *script, args []string) {
	value, err := lookUp(s.ReadFile("stdout"), args[1])
	s.Check(err)
	s.Setenv(args[0], value)
}

func (s *script) eventually(try func() error) {
	deadline := time.Now().Add(patience)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func cmdUntil(s *script, args []string) {
	s.eventually(func() error {
		out, _ := s.command(args[2:]).CombinedOutput()
		return matchAt(string(out), args[0], args[1])
	})
}

func cmdAppears(s *script, args []string) {
	s.eventually(func() error {
		data, err := os.ReadFile(s.MkAbs(args[1]))
		if err == nil && !regexp.MustCompile("(?m)"+args[0]).Match(data) {
			err = fmt.Errorf("no %s in %q", args[0], data)
		}
		return err
	})
}

func cmdFill(s *script, args []string) {
	file, err := os.OpenFile(s.MkAbs(args[0]), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	s.Check(err)
	_, err = file.WriteString(strings.Repeat(s.unescaped(args[2]), s.number(args[1])))
	s.Check(errors.Join(err, file.Close()))
}

func cmdOccupy(s *script, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.Check(err)
	s.Defer(func() { listener.Close() })
	s.Setenv(args[0], strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
}

func cmdFlood(s *script, args []string) {
	ctx := bus.WithCaller(context.Background(), bus.Caller{Name: "flood"})
	client, err := bus.Connect(ctx, bus.Options{Home: s.box.BusHome, NoStart: true})
	s.Check(err)
	defer client.Close()
	for i := range s.number(args[1]) {
		_, err := client.Send(ctx, bus.Message{To: args[0], Body: strconv.Itoa(i)})
		s.Check(err)
	}
}
