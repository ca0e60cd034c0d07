package wire_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/micro"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

func (r *rig) wantError(code bus.Code, verb, payload string) {
	r.t.Helper()
	reply := r.request(verb, payload)
	body := decode[struct{ Error bus.Error }](r.t, reply.Data).Error
	if body.Code != code || body.Message == "" || reply.Header.Get(micro.ErrorCodeHeader) != string(code) {
		r.t.Errorf("%s %.80q: got %.300s with the header %q, want %s", verb, payload, reply.Data, reply.Header.Get(micro.ErrorCodeHeader), code)
	}
}

// verbs asks the service which it has.
func (r *rig) verbs() []string {
	r.t.Helper()
	reply, err := r.nc.RequestWithContext(r.ctx, "$SRV.INFO.ccbus", nil)
	r.must(err)
	var verbs []string
	for _, endpoint := range decode[micro.Info](r.t, reply.Data).Endpoints {
		verbs = append(verbs, strings.TrimPrefix(endpoint.Subject, "ccbus.api.v1."))
	}
	return verbs
}

// declared returns the values of a file's constants of one type.
func (r *rig) declared(file, kind string) (values []string) {
	source, err := os.ReadFile(file)
	r.must(err)
	for _, match := range regexp.MustCompile(` `+kind+` += "(.+)"`).FindAllSubmatch(source, -1) {
		values = append(values, string(match[1]))
	}
	if len(values) == 0 {
		r.t.Fatalf("%s declares no %s", file, kind)
	}
	return values
}

func TestDiscoveryAndTheDocsListEveryVerb(t *testing.T) {
	r := newRig(t)
	served := r.verbs()
	for verb := range wire.Verbs {
		if !slices.Contains(served, verb) {
			t.Errorf("discovery lacks %s", verb)
		}
	}
	page, err := os.ReadFile("../../../docs/nats.md")
	r.must(err)
	for _, name := range append(served, r.declared("../../errors.go", "Code")...) {
		if !regexp.MustCompile("(?m)^\\| [^|]*`" + name + "`").Match(page) {
			t.Errorf("docs/nats.md has no row for %s", name)
		}
	}
}

func TestBadRequestsGetACodeAndChangeNothing(t *testing.T) {
	r := newRig(t)
	ask[bus.Receipt](r, "send", `{"to":"worker","body":"hello","id":"key","awaitAck":true}`)
	before := r.history()

	for _, verb := range r.verbs() {
		for _, payload := range []string{"{", "[]", `"text"`, "{}{}", "\xff\x00", `{"noSuchField":1}`, `{"caller":7}`} {
			r.wantError(bus.CodeBadRequest, verb, payload)
		}
	}
	for _, c := range []struct {
		code          bus.Code
		verb, payload string
	}{
		{bus.CodeBadRequest, "send", ``},
		{bus.CodeBadRequest, "send", `{"to":"worker"}`},
		{bus.CodeBadRequest, "send", `{"body":"hi"}`},
		{bus.CodeBadRequest, "send", `{"to":"worker","body":" \n"}`},
		{bus.CodeBadRequest, "send", `{"to":"worker","body":7}`},
		{bus.CodeBadRequest, "send", "{\"to\":\"worker\",\"body\":\"caf\xe9\"}"},
		{bus.CodeBadRequest, "send", `{"to":"worker","body":"hi","await_ack":true}`},
		{bus.CodeBadRequest, "send", `{"to":"worker","body":"hi","ttl":"-1s"}`},
		{bus.CodeBadRequest, "send", `{"to":"worker","body":"hi","timeout":30}`},
		{bus.CodeBadRequest, "send", `{"to":"worker","body":"another","id":"key"}`},
		{bus.CodeBadRequest, "send", `{"to":"worker","body":"` + strings.Repeat("x", bus.MaxBody+1) + `"}`},
		{bus.CodeBadRequest, "send", `{"to":"worker","body":"hi"` + strings.Repeat(" ", bus.MaxRequest) + `}`},
		{bus.CodeBadRequest, "send", `{"to":"worker","body":"hi","caller":` + strings.Repeat("[", 1<<20) + `}`},
		{bus.CodeBadRequest, "broadcast", `{"body":""}`},
		{bus.CodeBadRequest, "wait", `{"session":"worker","until":"done"}`},
		{bus.CodeBadRequest, "ls", `{"state":"dead"}`},
		{bus.CodeBadRequest, "receipt", `{"ids":[]}`},
		{bus.CodeBadRequest, "claim", `{"name":"","session":"worker"}`},
		{bus.CodeBadRequest, "claim", `{"name":"` + strings.Repeat("x", 1<<20) + `","session":"worker"}`},
		{bus.CodeBadRequest, "barrier", `{"session":"worker","expect":"READY"}`},
		{bus.CodeUnknownSession, "send", `{"to":"nobody","body":"hi"}`},
		{bus.CodeUnknownSession, "send", `{"to":"*","body":"hi"}`},
		{bus.CodeUnknownSession, "seal", `{"session":">"}`},
		{bus.CodeUnknownSession, "log", `{"session":"*"}`},
		{bus.CodeUnknownMessage, "receipt", `{"ids":["*"]}`},
		{bus.CodeUnknownMessage, "cancel", `{"id":">"}`},
		{bus.CodeTimeout, "wait", `{"session":"worker","until":"gone","timeout":"1ms"}`},
	} {
		r.wantError(c.code, c.verb, c.payload)
	}
	if after := r.history(); after != before {
		t.Errorf("before: %s\nafter:  %s", before, after)
	}
}

func TestKeysAndClaimNamesStayData(t *testing.T) {
	r := newRig(t)
	names := []string{"a.b", "a.*", "a.>", ">", "a b", "a_b", "a\r\nPUB x 0\r\n", "../é"}
	// They queue behind a turn that never ends.
	r.worker.Script(claudesim.Turn{claudesim.Tool(claudesim.Forever)})
	ids := map[string]bus.MessageID{}
	for _, name := range names {
		ids[name] = ask[bus.Receipt](r, "send", `{"to":"worker","id":`+quoted(name)+`,"body":`+quoted("for "+name)+`}`).MessageID
		if !events.SubjectSafe(ids[name]) {
			t.Errorf("the key %q gave the id %q", name, ids[name])
		}
		ask[bus.Claim](r, "claim", `{"session":"worker","name":`+quoted(name)+`}`)
	}
	r.restart()
	for i, name := range names {
		if got := ask[[]bus.Receipt](r, "receipt", `{"ids":[`+quoted(name)+`]}`); len(got) != 1 || got[0].MessageID != ids[name] || got[0].Generation != uint64(i+1) {
			t.Errorf("the key %q leads to %+v", name, got)
		}
		released := ask[bus.Released](r, "release", `{"session":"worker","name":`+quoted(name)+`}`)
		if left := ask[[]bus.Claim](r, "claims", ``); !released.Released || len(left) != len(names)-i-1 {
			t.Errorf("releasing %q left %+v", name, left)
		}
	}
}
