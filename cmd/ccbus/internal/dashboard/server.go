// Package dashboard serves the web page of ccbus ui, on loopback. The page is
// plain ES modules and CSS in web/, embedded as they are.
package dashboard

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"mime"
	"net"
	"net/http"
	"time"

	"github.com/ccbus/ccbus/bus"
)

//go:embed web
var embedded embed.FS

// Server is a dashboard that is listening on its port.
type Server struct {
	// URL opens the dashboard for whoever has it, for as long as the server runs.
	URL string
	// LaunchURL works once. It is the link to put on a browser's command line, which
	// the machine's other users can read.
	LaunchURL string

	client   *bus.Client
	subtitle string
	listener net.Listener
	gate     *gate
}

// Listen opens the port, or any free one for 0. The page shows subtitle at its top.
// The caller must call Serve, which closes the port when it returns.
func Listen(client *bus.Client, port uint16, subtitle string) (*Server, error) {
	listener, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, fmt.Errorf("the dashboard cannot have port %d; choose another with --port: %w", port, err)
	}
	g := newGate(listener.Addr().(*net.TCPAddr).Port)
	link := "http://" + listener.Addr().String() + "/?token="
	return &Server{URL: link + g.token, LaunchURL: link + g.launchToken, client: client, subtitle: subtitle, listener: listener, gate: g}, nil
}

// Serve answers requests, and returns nil once ctx has ended.
func (s *Server) Serve(ctx context.Context) error {
	// Whoever clicks is a person, even if an agent's shell started the server.
	ctx = bus.WithCaller(ctx, bus.Caller{})
	files := pageFiles()
	server := &http.Server{
		Handler:           s.gate.guard(files, s.routes(files)),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func pageFiles() http.Handler {
	// On Windows, Go takes MIME types from the registry, where these two are often wrong.
	_ = mime.AddExtensionType(".js", "text/javascript")
	_ = mime.AddExtensionType(".css", "text/css")
	web, _ := fs.Sub(embedded, "web") // The name is valid.
	return http.FileServerFS(web)
}

func (s *Server) routes(files http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /", files)
	mux.HandleFunc("GET /api/events", s.stream)
	mux.Handle("GET /api/claims", answer(s.claims))
	mux.Handle("GET /api/unanswered", answer(s.unanswered))
	mux.Handle("GET /api/sessions/{id}", byID(s.client.Get))
	mux.Handle("GET /api/sessions/{id}/receipts", byID(s.client.Receipts))
	mux.Handle("GET /api/sessions/{id}/turns", byID(s.turns))
	mux.Handle("POST /api/sessions/{id}/send", answer(s.send))
	mux.Handle("POST /api/sessions/{id}/seal", byID(s.client.Seal))
	mux.Handle("POST /api/sessions/{id}/unseal", byID(s.client.Unseal))
	mux.Handle("POST /api/messages/{id}/resend", byID(s.client.Resend))
	mux.Handle("POST /api/messages/{id}/cancel", byID(s.client.Cancel))
	mux.Handle("POST /api/messages/{id}/dismiss", byID(s.client.Dismiss))
	return mux
}
