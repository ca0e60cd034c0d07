package alert

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/config"
)

// TestMain is also the command that calls Post.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] != "post" {
		m.Run()
	} else if err := Post(context.Background(), os.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func TestAServerThatNeverAnswersKeepsNoConnection(t *testing.T) {
	self, err := os.Executable()
	livetest.Must(t, err)
	s := Sender{Helpers: Helpers{Post: []string{self, "post"}}}
	for _, url := range []string{"generic+http://HOST/hook", mailURL, "matrix://me:word@HOST/?disabletls=yes", "mqtt://HOST/topic"} {
		listener, ended := listen(t), make(chan *Failure)
		ctx, giveUp := context.WithCancel(t.Context())
		go func() {
			ended <- s.Send(ctx, config.Alert{URL: config.AlertURL(strings.Replace(url, "HOST", listener.Addr().String(), 1))}, nil, marked)
		}()
		conn, err := listener.Accept()
		livetest.Must(t, err)
		if giveUp(); <-ended == nil {
			t.Errorf("%s: it counts as arrived", url)
		}
		livetest.Must(t, conn.SetDeadline(time.Now().Add(livetest.Timeout)))
		if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
			t.Errorf("%s: the connection is still open", url)
		}
		_ = conn.Close()
	}
}
