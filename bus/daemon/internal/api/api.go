// Package api offers the service as a NATS micro service, in JSON.
package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"time"

	strictjson "github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/service"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

const (
	// listenCheck is how soon a request is dropped once nobody listens for its answer.
	listenCheck = 500 * time.Millisecond
	// unheardLimit bounds a request that asks for no answer.
	unheardLimit = time.Minute
)

// decode returns a pointer to a verb's request, and the caller that stands beside its fields.
func decode(verb *wire.Verb, data []byte) (fields any, caller bus.Caller, err error) {
	if err := verb.CheckSize(data); err != nil {
		return nil, caller, err
	}
	request := reflect.New(reflect.StructOf([]reflect.StructField{
		{Name: "Caller", Type: reflect.TypeFor[bus.Caller](), Tag: `json:"caller"`},
		{Name: "Fields", Type: verb.Request, Tag: `json:",embed"`},
	})).Elem()
	// A misspelt flag that was passed over would change what a send means.
	if len(bytes.TrimSpace(data)) > 0 {
		err = strictjson.Unmarshal(data, request.Addr().Interface(), strictjson.RejectUnknownMembers(true))
	}
	// The error names the field at fault, and none of this program's types.
	if e, ok := errors.AsType[*strictjson.SemanticError](err); ok {
		cause := cmp.Or(e.Err, errors.New("its value has the wrong type"))
		err = fmt.Errorf("the request is malformed at %.100q: %.200s", cmp.Or(e.JSONPointer, "/"), cause.Error())
	} else if err != nil {
		err = fmt.Errorf("the request is no valid JSON: %.300s", err.Error())
	}
	return request.Field(1).Addr().Interface(), request.Field(0).Interface().(bus.Caller), err
}

// answer serves a request, and returns its final reply. A daemon that is stopping begins no request.
func (a *API) answer(ctx context.Context, verb *wire.Verb, call service.Call, data []byte) (*nats.Msg, error) {
	fields, caller, err := decode(verb, data)
	if err != nil {
		return nil, projections.Undecodable(err)
	}
	if barrier, ok := fields.(*bus.BarrierRequest); ok {
		// After a stop, only a request with its id can take the barrier up again.
		barrier.ID = cmp.Or(barrier.ID, bus.BarrierID(rand.Text()))
	}
	var answer any
	if call.Caller, err = caller, a.ctx.Err(); err == nil {
		answer, err = a.service.Serve(ctx, verb, call, fields)
	}
	switch {
	case err == nil:
		data, err = json.Marshal(answer)
		return &nats.Msg{Data: data}, err
	case a.ctx.Err() != nil && (errors.Is(err, service.ErrStopping) || errors.Is(err, context.Canceled)):
		return stopped(caller, projections.Resume(projections.Verb(verb.Name), fields, answer))
	}
	return nil, err
}

// API is the running micro service.
type API struct {
	service *service.Service
	store   *store.Store
	ctx     context.Context
	end     context.CancelCauseFunc

	mu       sync.Mutex
	requests sync.WaitGroup
}

// Serve gives each declared verb an endpoint, and answers requests until Close.
func Serve(s *service.Service) (*API, error) {
	a := &API{service: s, store: s.Store}
	a.ctx, a.end = context.WithCancelCause(context.Background())
	// The version is that of the API, as in its subjects.
	svc, err := micro.AddService(s.Store.Conn, micro.Config{
		Name: "ccbus", Version: "1.0.0", Description: "A coordination bus for coding-agent sessions", Metadata: map[string]string{"ccbus": s.Version},
	})
	if err != nil {
		return nil, err
	}
	for _, verb := range wire.Verbs {
		accept := func(r micro.Request) { a.accept(verb, r) }
		if err := svc.AddEndpoint(verb.Name, micro.HandlerFunc(accept), micro.WithEndpointSubject(verb.Subject())); err != nil {
			return nil, err
		}
	}
	return a, s.Store.Conn.Flush()
}

// Close ends the requests in progress, each with an error that says how to go on.
func (a *API) Close() {
	a.mu.Lock()
	a.end(service.ErrStopping)
	a.mu.Unlock()
	a.requests.Wait()
	_ = a.store.Conn.FlushTimeout(time.Second) // For the answers that were given.
}

// accept takes no request whose answer would go anywhere but to an inbox: it could land in a stream.
func (a *API) accept(verb *wire.Verb, r micro.Request) {
	reply, data, wantsProgress := r.Reply(), r.Data(), r.Headers().Get(wire.ProgressHeader) != ""
	call := service.Call{Key: events.RequestKey(r.Headers().Get(wire.RequestHeader))}
	if reply != "" && !strings.HasPrefix(reply, nats.InboxPrefix) {
		return
	}
	a.run(func() {
		ctx, cancel := a.whileHeard(reply)
		defer cancel()
		if wantsProgress {
			call.Report = func(p bus.Progress) {
				data, _ := json.Marshal(p) // A view always encodes.
				_ = a.store.Conn.PublishMsg(&nats.Msg{Subject: reply, Data: data, Header: nats.Header{wire.ProgressHeader: {"1"}}})
			}
		}
		answer, err := a.answer(ctx, verb, call, data)
		if reply == "" {
			return
		}
		if err == nil {
			answer.Subject = reply
			err = a.store.Conn.PublishMsg(answer)
		}
		if err != nil {
			answer = failure(projections.Coded(err, syscall.ENOSPC.Error()), nil)
			answer.Subject = reply
			_ = a.store.Conn.PublishMsg(answer) // Nobody is left to tell.
		}
	})
}

// run serves a request in a goroutine that Close waits for. After Close, a request is only turned away, which is done at once.
func (a *API) run(request func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ctx.Err() != nil {
		request()
	} else {
		a.requests.Go(request)
	}
}

// whileHeard returns a context that ends when nobody listens on a reply subject any more.
func (a *API) whileHeard(reply string) (context.Context, context.CancelFunc) {
	if reply == "" {
		return context.WithTimeout(a.ctx, unheardLimit)
	}
	ctx, cancel := context.WithCancel(a.ctx)
	var check func()
	check = func() {
		if ctx.Err() == nil && a.store.Listens(reply) {
			time.AfterFunc(listenCheck, check)
		} else {
			cancel()
		}
	}
	time.AfterFunc(listenCheck, check)
	return ctx, cancel
}
