package claudesim

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"
)

// Inbound is a value of crossSessionInbound in settings.json.
type Inbound string

// What a session does with peer messages.
const (
	Accept Inbound = "accept"
	Hold   Inbound = "hold"
	Refuse Inbound = "refuse"
)

const settingsPoll = 20 * time.Millisecond

type settings struct {
	Inbound Inbound `json:"crossSessionInbound"`
}

// SetInbound replaces settings.json, for every session of the config
// directory. Editing the file by other means works too.
func (s *Session) SetInbound(policy Inbound) error {
	draft := s.settingsPath() + "." + s.ID()
	if err := os.WriteFile(draft, encode(settings{policy}), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, s.settingsPath())
}

// AnswerHold answers a Bypassing session's dialog, for every message it holds.
// A denial leaves no record.
func (s *Session) AnswerHold(approve bool) {
	s.mu.Lock()
	defer s.unlock()
	switch {
	case !s.proc.alive() || !s.proc.holdDialog():
	case approve:
		s.release()
	default:
		s.endHolds("denied")
		s.pump()
	}
}

func (s *Session) settingsPath() string { return filepath.Join(s.opts.ConfigDir, "settings.json") }

// HeldByRepository is the cause of a hold by a project's settings or its local ones.
const HeldByRepository HoldCause = `This repository's settings set "crossSessionInbound" to "hold".`

// inbound returns the user's value, unless the project's settings have a stricter one, and the cause of a hold by it.
func (s *Session) inbound() (policy Inbound, cause HoldCause) {
	policy, cause = inboundIn(s.settingsPath()), HeldBySetting
	for _, name := range []string{"settings.json", "settings.local.json"} {
		if own := inboundIn(filepath.Join(s.opts.Cwd, ".claude", name)); own == Refuse || own == Hold && policy != Refuse {
			policy, cause = own, HeldByRepository
		}
	}
	return policy, cause
}

// inboundIn is empty if the file is missing or unreadable.
func inboundIn(path string) Inbound {
	var v settings
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &v) != nil {
		return ""
	}
	return v.Inbound
}

func (s *Session) hold(in Input, cause HoldCause) {
	p := s.proc
	p.held, p.holdCause = append(p.held, in), cause
	s.transcript.Held(time.Now(), in, cause, len(p.held))
	s.report(in, controlFrame{Status: "held"})
	if len(p.held) == 1 {
		s.watchSettings()
	}
}

func (s *Session) watchSettings() {
	switch policy, _ := s.inbound(); {
	case len(s.proc.held) == 0:
	case policy == Accept, policy == "" && s.opts.PermissionMode != Bypassing:
		s.release()
	case policy == Refuse:
		s.dropHeld(controlFrame{Status: "expired", Detail: "refused"})
		s.pump()
	default:
		s.after(s.proc.ctx, For(settingsPoll), s.watchSettings)
	}
}

func (s *Session) release() {
	held := s.proc.held
	s.proc.held = nil
	for _, in := range held {
		if s.offer(in) {
			s.report(in, controlFrame{Status: "delivered"})
		}
	}
	s.pump()
	s.transcript.Released(time.Now(), len(held))
}

func (s *Session) endHolds(status string) { s.dropHeld(controlFrame{Status: status}) }

func (s *Session) dropHeld(word controlFrame) {
	for _, in := range s.proc.held {
		s.report(in, word)
	}
	s.proc.held = nil
}
