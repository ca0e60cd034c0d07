package codex

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"
)

const (
	maxMessage = 32 << 20
	// exitGrace is how long a private server gets to close its databases before it is killed.
	exitGrace = 3 * time.Second
)

// dialDaemon opens a WebSocket on the control socket of Codex's daemon.
func (h *home) dialDaemon(ctx context.Context) (*server, error) {
	path, err := h.controlSocket()
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		},
	}}
	conn, _, err := websocket.Dial(ctx, "ws://localhost/", &websocket.DialOptions{HTTPClient: client})
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(maxMessage)
	return initialize(&server{
		write: func(message []byte) error { return conn.Write(ctx, websocket.MessageText, message) },
		read: func() ([]byte, error) {
			_, message, err := conn.Read(ctx)
			return message, err
		},
		close: func() { _ = conn.CloseNow() },
	})
}

// startServer starts a private `codex app-server`, which has one JSON message per line on its standard input and output.
// It loads no thread, and shares only the stored queue with other Codex processes. path is as for [adapters.Headless].
func (a *Adapter) startServer(ctx context.Context, h location, path string) (*server, error) {
	cmd := a.headless(h, h.dir, path, "app-server").Cmd()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start Codex's app server (the setting codex.command names the program): %w", err)
	}
	release := context.AfterFunc(ctx, func() { _, _ = stdin.Close(), stdout.Close() })
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxMessage)
	return initialize(&server{
		write: func(message []byte) error {
			_, err := stdin.Write(append(message, '\n'))
			return err
		},
		read: func() ([]byte, error) {
			if lines.Scan() {
				return lines.Bytes(), nil
			}
			return nil, cmp.Or(lines.Err(), fmt.Errorf("%s ended without an answer", cmd))
		},
		close: func() {
			release()
			_ = stdin.Close()
			defer time.AfterFunc(exitGrace, func() { _ = cmd.Process.Kill() }).Stop()
			_ = cmd.Wait() // Only the server's answers matter, not its exit status.
		},
	})
}
