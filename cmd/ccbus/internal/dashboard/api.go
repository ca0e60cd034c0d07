package dashboard

import (
	"context"
	"encoding/json"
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
		w.WriteHeader(httpStatus(failure.Code))
		_ = json.NewEncoder(w).Encode(map[string]*bus.Error{"error": failure})
	})
}

// byID is answer for a call that takes the id in the path.
func byID[ID ~string, T any](call func(context.Context, ID) (T, error)) http.Handler {
	return answer(func(r *http.Request) (T, error) { return call(r.Context(), ID(r.PathValue("id"))) })
}

func httpStatus(code bus.Code) int {
	switch code {
	case bus.CodeBadRequest, bus.CodeAmbiguousSession:
		return http.StatusBadRequest
	case bus.CodeUnknownSession, bus.CodeUnknownMessage:
		return http.StatusNotFound
	case bus.CodeSealed, bus.CodeInboxFull, bus.CodeConflict:
		return http.StatusConflict
	case bus.CodeUnavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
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
