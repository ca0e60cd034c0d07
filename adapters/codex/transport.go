package codex

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"time"

	"github.com/coder/websocket"
)

const (
	maxMessage = 32 << 20
	// exitGrace is how long a private server gets to close its databases before it is killed.
	exitGrace = 3 * time.Second
)

// daemonSocket is a WebSocket on the control socket of Codex's daemon.
type daemonSocket struct {
	ctx  context.Context
	conn *websocket.Conn
}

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
	return initialize(daemonSocket{ctx, conn})
}

func (s daemonSocket) write(message []byte) error {
	return s.conn.Write(s.ctx, websocket.MessageText, message)
}

func (s daemonSocket) read() ([]byte, error) {
	_, message, err := s.conn.Read(s.ctx)
	return message, err
}

func (s daemonSocket) close() { _ = s.conn.CloseNow() }

// privateServer is a `codex app-server` process that ccbus starts, with one JSON message per line on its standard input
// and output. It loads no thread, and shares only the stored queue with other Codex processes.
type privateServer struct {
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	lines   *bufio.Scanner
	release func() bool
}

func startServer(ctx context.Context, cmd *exec.Cmd) (*server, error) {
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
	c := privateServer{cmd, stdin, bufio.NewScanner(stdout), context.AfterFunc(ctx, func() { _, _ = stdin.Close(), stdout.Close() })}
	c.lines.Buffer(nil, maxMessage)
	return initialize(c)
}

func (c privateServer) write(message []byte) error {
	_, err := c.stdin.Write(append(message, '\n'))
	return err
}

func (c privateServer) read() ([]byte, error) {
	if c.lines.Scan() {
		return c.lines.Bytes(), nil
	}
	if err := c.lines.Err(); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%s ended without an answer", c.cmd)
}

func (c privateServer) close() {
	c.release()
	_ = c.stdin.Close()
	defer time.AfterFunc(exitGrace, func() { _ = c.cmd.Process.Kill() }).Stop()
	_ = c.cmd.Wait() // Only the server's answers matter, not its exit status.
}
