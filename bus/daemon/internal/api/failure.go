package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/projections"
)

// resume is a request, whole and with its caller, that goes on where a stop has ended another.
type resume struct {
	Verb    projections.Verb           `json:"verb"`
	Request map[string]json.RawMessage `json:"request"`
}

// failure returns the reply for an error. next may be nil.
func failure(coded *bus.Error, next *resume) *nats.Msg {
	data, _ := json.Marshal(struct { // An error always encodes.
		Error  *bus.Error `json:"error"`
		Resume *resume    `json:"resume,omitempty"`
	}{coded, next})
	summary := fmt.Sprintf("%.200s", strings.Join(strings.Fields(coded.Message), " "))
	return &nats.Msg{Data: data, Header: nats.Header{micro.ErrorCodeHeader: {string(coded.Code)}, micro.ErrorHeader: {summary}}}
}

// stopped returns the reply to a request that the daemon's stop has ended.
func stopped(caller bus.Caller, r projections.Resumption) (*nats.Msg, error) {
	from, callerErr := json.Marshal(caller)
	fields, fieldsErr := json.Marshal(r.Request)
	next := resume{r.Verb, map[string]json.RawMessage{"caller": from}}
	if err := cmp.Or(callerErr, fieldsErr, json.Unmarshal(fields, &next.Request)); err != nil {
		return nil, err
	}
	reply := failure(r.Error, &next)
	reply.Header.Set(wire.StoppingHeader, "1")
	return reply, nil
}
