package service

import (
	"context"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("wake", (*request).requestWake) }

func (r *request) requestWake(_ context.Context, request bus.WakeRequest) (answer bus.Waking, err error) {
	wake := projections.RequestWake{Session: r.session.SessionID, Path: r.Caller.Env["PATH"], Agent: request.Agent, Member: r.member.Machine}
	err = r.withAgent(wake.Agent, func() error {
		return r.Engine.CommitAndRead(wake, func(st *projections.State) { answer = st.Waking(wake.Session) })
	})
	return answer, err
}
