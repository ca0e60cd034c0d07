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
		s.startNext()
	}
}

func (s *Session) settingsPath() string { return filepath.Join(s.opts.ConfigDir, "settings.json") }

// HeldByRepository is the cause of a hold by a project's settings or its local ones.
const HeldByRepository HoldCause = `This repository's settings set "crossSessionInbound" to "hold".`

// inbound returns the user's crossSessionInbound, or the project's if that is stricter, and the cause to record for a hold.
func (s *Session) inbound() (policy Inbound, cause HoldCause) {
	policy, cause = inboundIn(s.settingsPath()), HeldBySetting
	for _, name := range []string{"settings.json", "settings.local.json"} {
		if own := inboundIn(filepath.Join(s.opts.Cwd, ".claude", name)); own == Refuse || own == Hold && policy != Refuse {
			policy, cause = own, HeldByRepository
		}
	}
	return policy, cause
}

// inboundIn returns the value in one settings file, or "" if the file is missing or unreadable.
func inboundIn(path string) Inbound {
	var v settings
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &v) != nil {
		return ""
	}
	return v.Inbound
}

func (s *Session) hold(msg Message, cause HoldCause) {
	p := s.proc
	p.held, p.holdCause = append(p.held, msg), cause
	s.transcript.Held(time.Now(), msg, cause, len(p.held))
	s.report(msg, controlFrame{Status: "held"})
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
		s.startNext()
	default:
		s.after(s.proc.ctx, For(settingsPoll), s.watchSettings)
	}
}

func (s *Session) release() {
	held := s.proc.held
	s.proc.held = nil
	for _, msg := range held {
		if s.offer(msg) {
			s.report(msg, controlFrame{Status: "delivered"})
		}
	}
	s.startNext()
	s.transcript.Released(time.Now(), len(held))
}

func (s *Session) endHolds(status string) { s.dropHeld(controlFrame{Status: status}) }

func (s *Session) dropHeld(status controlFrame) {
	for _, msg := range s.proc.held {
		s.report(msg, status)
	}
	s.proc.held = nil
}
