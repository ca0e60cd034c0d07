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

// inbound is empty if the file is missing or unreadable.
func (s *Session) inbound() Inbound {
	var v settings
	if data, err := os.ReadFile(s.settingsPath()); err != nil || json.Unmarshal(data, &v) != nil {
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
	switch {
	case len(s.proc.held) == 0:
	case s.inbound() == Accept:
		s.release()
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

func (s *Session) endHolds(status string) {
	for _, in := range s.proc.held {
		s.report(in, controlFrame{Status: status})
	}
	s.proc.held = nil
}
