package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/ccbus/ccbus/bus"
)

// placedSession is a session with the folder that the page lists it under.
type placedSession struct {
	*bus.Session
	Repository bus.Text `json:"repository"`
}

// greeting is the data of the event "current", which follows the first views.
type greeting struct {
	Machine  bus.Machine `json:"machine"`
	Subtitle bus.Text    `json:"subtitle"`
}

// eventStream writes server-sent events.
type eventStream struct{ w http.ResponseWriter }

// send ignores errors: when the page has gone, the request's context ends.
func (e eventStream) send(name string, value any) {
	data, _ := json.Marshal(value)
	_, _ = fmt.Fprintf(e.w, "event: %s\ndata: %s\n\n", name, data)
	_ = http.NewResponseController(e.w).Flush()
}

// stream sends every view, then "current", then each change. It ends with "lost"
// when the daemon is out of reach. The browser then asks again, so that a page
// always starts from a complete set of views.
func (s *Server) stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprint(w, "retry: 1000\n\n")
	events := eventStream{w}
	if err := s.relay(r.Context(), events); r.Context().Err() == nil {
		events.send("lost", err.Error())
	}
}

var errLost = bus.Errorf(bus.CodeUnavailable, "the connection to it ended")

// relay sends the views and their changes, and returns the error that ended them.
func (s *Server) relay(ctx context.Context, events eventStream) error {
	ctx = bus.WithProgress(ctx, func(p bus.Progress) {
		if p.Scan != nil {
			events.send("scan", p.Scan)
		}
	})
	env, err := s.client.Env(ctx)
	if err != nil {
		return err
	}
	places := repositories{machine: env.Machine, byFolder: map[bus.Text]bus.Text{}}
	for update, err := range s.client.Watch(ctx, bus.WatchOptions{All: true, Receipts: true}) {
		switch {
		case err != nil:
			return err
		case update.Lost:
			return errLost
		case update.Current:
			events.send("current", greeting{env.Machine, bus.Text(s.subtitle)})
		case update.Session != nil:
			events.send("session", placedSession{update.Session, places.of(update.Session)})
		case update.Receipt != nil:
			events.send("receipt", update.Receipt)
		}
	}
	return errLost
}
