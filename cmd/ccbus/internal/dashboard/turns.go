package dashboard

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/ccbus/ccbus/bus"
)

// maxTurns is how many turns the timeline has room for.
const maxTurns = 40

// turn is one bar of the timeline. A turn that is still running has no EndedAt.
type turn struct {
	StartedAt bus.Time    `json:"startedAt"`
	EndedAt   bus.Time    `json:"endedAt"`
	Outcome   bus.Outcome `json:"outcome"`
	ResetsAt  bus.Time    `json:"resetsAt"`
}

func (s *Server) turns(ctx context.Context, session string) ([]turn, error) {
	log, err := s.client.Log(ctx, session)
	if err != nil {
		return nil, err
	}
	return latestTurns(log)
}

func latestTurns(log []bus.LogEntry) ([]turn, error) {
	turns := []turn{}
	for _, entry := range log {
		if entry.Kind == "rescanned" {
			turns = turns[:0] // A rescan logs every turn again.
		}
		if entry.Kind != "turn_started" && entry.Kind != "turn_ended" {
			continue
		}
		var event struct {
			At       bus.Time    `json:"at"`
			Outcome  bus.Outcome `json:"outcome"`
			ResetsAt bus.Time    `json:"resetsAt"`
		}
		if err := json.Unmarshal(entry.Event, &event); err != nil {
			return nil, fmt.Errorf("read a %s event: %w", entry.Kind, err)
		}
		if event.At.IsZero() {
			event.At = entry.At
		}
		if entry.Kind == "turn_started" || len(turns) == 0 || turns[len(turns)-1].Outcome != "" {
			turns = append(turns, turn{StartedAt: event.At})
		}
		if last := &turns[len(turns)-1]; entry.Kind == "turn_ended" {
			last.EndedAt, last.Outcome, last.ResetsAt = event.At, event.Outcome, event.ResetsAt
		}
	}
	return turns[max(0, len(turns)-maxTurns):], nil
}
