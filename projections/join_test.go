package projections_test

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

func TestARequestToJoinIsCheckedBeforeItIsTried(t *testing.T) {
	file := filepath.Join(t.TempDir(), "user.creds")
	for _, c := range []struct {
		request  bus.JoinRequest
		team     bool
		memberAs bus.Machine
		want     string
	}{
		{bus.JoinRequest{}, false, "", ""},
		{bus.JoinRequest{CredsFile: file}, true, "", ""},
		{bus.JoinRequest{}, false, "home", "already a member of a hub, as home"},
		{bus.JoinRequest{CredsFile: file, NkeyFile: file}, true, "", "not both"},
		{bus.JoinRequest{NkeyFile: file}, false, "", "a team's own NATS cluster"},
		{bus.JoinRequest{NkeyFile: "user.nk"}, true, "", "not an absolute path"},
	} {
		err := projections.CheckJoin(c.request, c.team, c.memberAs)
		if (err == nil) != (c.want == "") {
			t.Errorf("%+v: got %v", c, err)
		}
		wantCoded(t, "the words", err, err, c.want)
	}
}

func TestARefusedJoinIsABadRequestAndAnyOtherFailureMayPass(t *testing.T) {
	cause := errors.New("denied")
	for words, refusal := range map[string]error{
		"`ccbus hub invite home`":        projections.TokenRevoked("home"),
		"denied: the token of home":      projections.LoginDenied("home", false, cause),
		"denied; have its administrator": projections.LoginDenied("home", true, cause),
		"does not give home":             projections.PermissionsDenied("home", cause),
		"another hub":                    projections.ErrOtherHub,
		"the name home is in use":        projections.CheckNameFree("home", "ours", projections.Heartbeat{Home: "theirs", State: projections.HeartbeatStopped}),
	} {
		wantCoded(t, "a refusal", projections.JoinFailure(refusal), bus.ErrBadRequest, words)
	}
	wantCoded(t, "a failure", projections.JoinFailure(errors.New("no route")), bus.ErrUnavailable, "no route")
	for _, last := range []projections.Heartbeat{{}, {Home: "ours", State: projections.HeartbeatUp}, {Home: "theirs", State: projections.HeartbeatLeft}} {
		wantCoded(t, "a free name", projections.CheckNameFree("home", "ours", last), nil, "")
	}
}

func TestAListOfAcceptedMachines(t *testing.T) {
	type list = []bus.Machine
	for _, c := range []struct {
		names, want list
		acceptsAway bool
		fault       string
	}{
		{nil, list{}, false, ""},
		{list{"none"}, list{}, false, ""},
		{list{"all", "all"}, list{"all"}, true, ""},
		{list{"zeta", "away", "zeta"}, list{"away", "zeta"}, true, ""},
		{list{"zeta"}, list{"zeta"}, false, ""},
		{list{"away", "all"}, nil, false, `"all" stands alone`},
		{list{"away", "none"}, nil, false, `"none" stands alone`},
		{list{"a b"}, nil, false, "not a machine name"},
	} {
		got, err := projections.AcceptList(c.names)
		if c.fault != "" {
			wantCoded(t, "a bad list", err, bus.ErrBadRequest, c.fault)
		} else if err != nil || got == nil || !slices.Equal(got, c.want) || projections.Accepts(got, "away") != c.acceptsAway {
			t.Errorf("%v gave %#v, %v", c.names, got, err)
		}
	}
}
