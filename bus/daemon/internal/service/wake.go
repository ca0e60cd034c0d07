package service

import (
	"context"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("wake", (*request).requestWake) }

func (r *request) requestWake(context.Context, bus.SessionRequest) (answer bus.Waking, err error) {
	wake := projections.RequestWake{Session: r.session.SessionID, Path: r.Caller.Env["PATH"]}
	err = r.Engine.CommitAndRead(wake, func(st *projections.State) { answer = st.Waking(wake.Session) })
	return answer, err
}
