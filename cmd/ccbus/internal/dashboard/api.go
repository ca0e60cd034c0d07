package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/ccbus/ccbus/bus"
)

// answer serves what call returns as JSON, and an error as {"error": {code, message}}.
func answer[T any](call func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result, err := call(r)
		w.Header().Set("Content-Type", "application/json")
		if err == nil {
			_ = json.NewEncoder(w).Encode(result) // This fails only if the page has been closed.
			return
		}
		failure := bus.ErrorOf(err)
		w.WriteHeader(cmp.Or(httpStatuses[failure.Code], http.StatusInternalServerError))
		_ = json.NewEncoder(w).Encode(map[string]*bus.Error{"error": failure})
	})
}

// byID is answer for a call that takes the id in the path.
func byID[ID ~string, T any](call func(context.Context, ID) (T, error)) http.Handler {
	return answer(func(r *http.Request) (T, error) { return call(r.Context(), ID(r.PathValue("id"))) })
}

var httpStatuses = map[bus.Code]int{
	bus.CodeBadRequest:       http.StatusBadRequest,
	bus.CodeAmbiguousSession: http.StatusBadRequest,
	bus.CodeUnknownSession:   http.StatusNotFound,
	bus.CodeUnknownMessage:   http.StatusNotFound,
	bus.CodeSealed:           http.StatusConflict,
	bus.CodeInboxFull:        http.StatusConflict,
	bus.CodeConflict:         http.StatusConflict,
	bus.CodeUnavailable:      http.StatusServiceUnavailable,
}

func (s *Server) claims(r *http.Request) ([]bus.Claim, error) { return s.client.Claims(r.Context()) }

func (s *Server) unanswered(r *http.Request) ([]bus.Unanswered, error) {
	return s.client.Unanswered(r.Context(), bus.UnansweredRequest{})
}

func (s *Server) send(r *http.Request) (bus.Receipt, error) {
	data, err := io.ReadAll(io.LimitReader(r.Body, bus.MaxRequest))
	if err != nil {
		return bus.Receipt{}, err
	}
	if len(data) == bus.MaxRequest {
		return bus.Receipt{}, bus.CheckBody(string(data)) // CheckBody's error names the limit.
	}
	var message bus.Message
	if err := json.Unmarshal(data, &message); err != nil {
		return bus.Receipt{}, bus.Errorf(bus.CodeBadRequest, "the request is no message: %v", err)
	}
	message.To = r.PathValue("id")
	return s.client.Send(r.Context(), message)
}

// maxTurns is how many turns the timeline has room for.
const maxTurns = 40

// turn is one bar of the timeline. A turn that is still running has no EndedAt.
type turn struct {
	StartedAt bus.Time    `json:"startedAt"`
	EndedAt   bus.Time    `json:"endedAt"`
	Outcome   bus.Outcome `json:"outcome"`
	ResetsAt  bus.Time    `json:"resetsAt"`
}

// turns returns a session's latest turns, oldest first.
func (s *Server) turns(ctx context.Context, session string) ([]turn, error) {
	log, err := s.client.Log(ctx, session)
	if err != nil {
		return nil, err
	}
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
