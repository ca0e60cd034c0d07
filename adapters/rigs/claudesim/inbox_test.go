package claudesim

import (
	"encoding/json"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// outsider is a sender with a socket of its own.
type outsider struct {
	rig
	listener *net.UnixListener
}

func (r rig) outsider() outsider {
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(filepath.Dir(r.Entry().Socket), "test.sock")})
	must(r.t, err)
	r.t.Cleanup(func() { l.Close() })
	must(r.t, l.SetDeadline(time.Now().Add(time.Minute)))
	return outsider{r, l}
}

func (o outsider) send(text string) string {
	f := NewFrame(text)
	f.From = addressScheme + o.listener.Addr().String()
	must(o.t, f.Send(o.Entry().Socket))
	return f.ID
}

func (o outsider) hears(id, want string) {
	o.t.Helper()
	conn, err := o.listener.Accept()
	must(o.t, err)
	defer conn.Close()
	var f controlFrame
	must(o.t, json.NewDecoder(conn).Decode(&f))
	if got := strings.TrimSpace(f.Status + " " + f.Detail + string(f.DropReason)); got != want || f.OriginalID != id {
		o.t.Fatalf("got %+v, want %q for %s", f, want, id)
	}
}

func TestDuplicateIsReported(t *testing.T) {
	o := start(t, Options{}).outsider()
	o.send("same")
	o.shows(peerTurn + clean)
	o.hears(o.send("same"), "dropped duplicate")
	o.shows(peerTurn + clean + " Dropped")
}

func TestInboundSetting(t *testing.T) {
	o := start(t, Options{}).outsider()
	must(t, o.SetInbound(Refuse))
	o.hears(o.send("a"), "expired refused")
	must(t, o.SetInbound(Hold))
	id := o.send("b")
	o.hears(id, "held")
	o.registers(Idle)
	must(t, o.SetInbound(Accept))
	o.hears(id, "delivered")
	o.shows("Held enqueue dequeue Released peer" + clean)
}

func TestBypassingSessionAsks(t *testing.T) {
	o := start(t, Options{PermissionMode: Bypassing}).outsider()
	for _, c := range []struct {
		answer func()
		status string
	}{
		{func() { o.AnswerHold(false) }, "denied"},
		{func() { o.AnswerHold(true) }, "delivered"},
		{o.Exit, "expired"},
	} {
		id := o.send(c.status)
		o.hears(id, "held")
		o.registers(Waiting)
		c.answer()
		o.hears(id, c.status)
	}
}

func TestBadFramesAreIgnored(t *testing.T) {
	r := start(t, Options{})
	socket := r.Entry().Socket
	must(t, sendLine(socket, raw("not json\n"+`{"type":"user","message":{"content":[]}}`+"\n")))
	_ = NewFrame(strings.Repeat("x", maxLine)).Send(socket) // the inbox may hang up first
	r.send("good", Next)
	r.shows(peerTurn + clean)
}
