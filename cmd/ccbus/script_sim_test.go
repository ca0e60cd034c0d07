package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
)

// simulators holds a script's simulated sessions, and the gates that their turns wait at.
type simulators struct {
	sessions map[string]*claudesim.Session
	gates    map[string]chan struct{}
}

func (c *simulators) gate(name string) chan struct{} {
	if c.gates == nil {
		c.gates = map[string]chan struct{}{}
	}
	if c.gates[name] == nil {
		c.gates[name] = make(chan struct{})
	}
	return c.gates[name]
}

func (c *simulators) close() (err error) {
	for _, session := range c.sessions {
		err = errors.Join(err, session.Close())
	}
	return err
}

// open GATE lets the steps that wait at it go on.
func cmdOpen(s *script, args []string) { close(s.sims.gate(args[0])) }

// sim drives a simulated Claude Code. TEXT has the escapes of a Go string.
//
//	sim KEY start [name=TEXT] [cwd=DIR]  sets $KEY, $KEY_pid, $KEY_transcript, $KEY_entry
//	sim KEY turn STEP...                 scripts its next turn; see step
//	sim KEY type TEXT
//	sim KEY inbound accept|hold|refuse
//	sim KEY prompts N                    waits until N prompts have reached the model; prints all
//	sim KEY kill|exit|resume|interrupt|clear
func cmdSim(s *script, args []string) {
	key, verb, rest := args[0], args[1], args[2:]
	session := s.sims.sessions[key]
	switch verb {
	case "start":
		session = s.startSession(key, rest)
	case "turn":
		var turn claudesim.Turn
		for _, word := range rest {
			turn = append(turn, s.step(word))
		}
		session.Script(turn)
	case "type":
		session.Type(s.unescaped(rest[0]))
	case "inbound":
		s.Check(session.SetInbound(claudesim.Inbound(rest[0])))
	case "prompts":
		s.eventually(func() error {
			if got := len(session.Prompts()); got != s.number(rest[0]) {
				return fmt.Errorf("%d prompts, want %s", got, rest[0])
			}
			return nil
		})
		for _, prompt := range session.Prompts() {
			fmt.Fprintln(s.Stdout(), prompt.Text)
		}
	case "kill":
		session.Kill()
	case "exit":
		session.Exit()
	case "resume":
		s.Check(session.Resume())
	case "interrupt":
		session.Interrupt()
	case "clear":
		session.Clear()
	default:
		s.Fatalf("unknown verb %q", verb)
	}
	s.Setenv(key, session.ID())
	s.Setenv(key+"_pid", strconv.Itoa(session.Entry().PID))
	s.Setenv(key+"_transcript", session.TranscriptPath())
	s.Setenv(key+"_entry", session.EntryPath())
}

func (s *script) startSession(key string, settings []string) *claudesim.Session {
	opts := claudesim.Options{Name: key}
	for _, setting := range settings {
		switch name, value, _ := strings.Cut(setting, "="); name {
		case "name":
			opts.Name = s.unescaped(value)
		case "cwd":
			opts.Cwd = s.MkAbs(value)
		default:
			s.Fatalf("unknown setting %q", setting)
		}
	}
	session, err := claudesim.Start(s.box, opts)
	s.Check(err)
	if s.sims.sessions == nil {
		s.sims.sessions = map[string]*claudesim.Session{}
	}
	s.sims.sessions[key] = session
	return session
}

// step reads reply=TEXT, think=GATE, tool=GATE, permission=GATE, limit=DURATION or error.
func (s *script) step(word string) claudesim.Step {
	switch kind, value, _ := strings.Cut(word, "="); kind {
	case "reply":
		return claudesim.Reply(s.unescaped(value))
	case "think":
		return claudesim.Think(claudesim.On(s.sims.gate(value)))
	case "tool":
		return claudesim.Tool(claudesim.On(s.sims.gate(value)))
	case "permission":
		return claudesim.Permission(claudesim.On(s.sims.gate(value)))
	case "limit":
		d, err := time.ParseDuration(value)
		s.Check(err)
		return claudesim.UsageLimit(time.Now().Add(d))
	case "error":
		return claudesim.ServerError()
	}
	s.Fatalf("unknown step %q", word)
	return claudesim.Step{}
}

func (s *script) unescaped(text string) string {
	text, err := strconv.Unquote(`"` + text + `"`)
	s.Check(err)
	return text
}
