// Package api offers the service as a NATS micro service, in JSON.
package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
)

const (
	// listenCheck is how soon a request is dropped once nobody listens for its answer.
	listenCheck = 500 * time.Millisecond
	// unheardLimit bounds a request that asks for no answer.
	unheardLimit = time.Minute
)

// handler decodes one verb's request and answers it.
type handler func(ctx context.Context, report func(bus.Progress), request []byte) ([]byte, error)

// verb returns the handler of a method of the service.
func verb[Request, Answer any](method func(context.Context, service.Call, Request) (Answer, error)) handler {
	return func(ctx context.Context, report func(bus.Progress), data []byte) ([]byte, error) {
		var request struct {
			Caller bus.Caller `json:"caller"`
			Fields Request    `json:",embed"` //nolint:staticcheck // It knows the option by its former name.
		}
		if len(data) > bus.MaxRequest {
			return nil, bus.Errorf(bus.CodeBadRequest, "the request is %d bytes; the limit is 2 MiB", len(data))
		}
		// A misspelt flag that was passed over would change what a send means.
		if len(bytes.TrimSpace(data)) > 0 {
			if err := strictjson.Unmarshal(data, &request, strictjson.RejectUnknownMembers(true)); err != nil {
				return nil, malformed(err)
			}
		}
		answer, err := method(ctx, service.Call{Caller: request.Caller, Report: report}, request.Fields)
		if err != nil {
			return nil, err
		}
		return json.Marshal(answer)
	}
}

// malformed names the field at fault, and none of this program's types.
func malformed(err error) error {
	if e, ok := errors.AsType[*strictjson.SemanticError](err); ok {
		cause := cmp.Or(e.Err, errors.New("its value has the wrong type"))
		return bus.Errorf(bus.CodeBadRequest, "the request is malformed at %.100q: %.200s", cmp.Or(e.JSONPointer, "/"), cause.Error())
	}
	return bus.Errorf(bus.CodeBadRequest, "the request is no valid JSON: %.300s", err.Error())
}

func verbs(s *service.Service, stop func()) map[wire.Verb]handler {
	return map[wire.Verb]handler{
		wire.List: verb(s.List), wire.Show: verb(s.Show), wire.Log: verb(s.Log), wire.Wait: verb(s.Wait),
		wire.Send: verb(s.Send), wire.Broadcast: verb(s.Broadcast),
		wire.Receipt: verb(s.Receipt), wire.Receipts: verb(s.Receipts), wire.Unanswered: verb(s.Unanswered),
		wire.Resend: verb(s.Resend), wire.Dismiss: verb(s.Dismiss), wire.Cancel: verb(s.Cancel), wire.Ack: verb(s.Ack), wire.Nack: verb(s.Nack),
		wire.Seal: verb(s.Seal), wire.Unseal: verb(s.Unseal), wire.Barrier: verb(s.Barrier), wire.Conclude: verb(s.Conclude), wire.Admit: verb(s.Admit),
		wire.Claim: verb(s.Claim), wire.Release: verb(s.Release), wire.Claims: verb(s.Claims),
		wire.Join: verb(s.Join), wire.Leave: verb(s.Leave), wire.Accept: verb(s.Accept), wire.Machines: verb(s.Machines),
		wire.Env: verb(s.Env), wire.Status: verb(s.Status), wire.Rebuild: verb(s.Rebuild),
		wire.Stop: verb(func(context.Context, service.Call, struct{}) (struct{}, error) {
			stop()
			return struct{}{}, nil
		}),
	}
}

// API is the running micro service.
type API struct {
	store *store.Store
	ctx   context.Context
	end   context.CancelCauseFunc

	mu       sync.Mutex
	requests sync.WaitGroup
}

// Serve answers requests until Close. stop is called for the verb of that name.
func Serve(s *service.Service, stop func()) (*API, error) {
	a := &API{store: s.Store}
	a.ctx, a.end = context.WithCancelCause(context.Background())
	// The version is that of the API, as in its subjects.
	svc, err := micro.AddService(s.Store.Conn, micro.Config{
		Name: "ccbus", Version: "1.0.0", Description: "A coordination bus for coding-agent sessions", Metadata: map[string]string{"ccbus": s.Version},
	})
	if err != nil {
		return nil, err
	}
	for name, handle := range verbs(s, stop) {
		accept := func(r micro.Request) { a.accept(handle, r) }
		if err := svc.AddEndpoint(string(name), micro.HandlerFunc(accept), micro.WithEndpointSubject(name.Subject())); err != nil {
			return nil, err
		}
	}
	return a, s.Store.Conn.Flush()
}

// Close ends the requests in progress without an answer, so that their callers repeat them.
func (a *API) Close() {
	a.mu.Lock()
	a.end(service.ErrStopping)
	a.mu.Unlock()
	a.requests.Wait()
	_ = a.store.Conn.FlushTimeout(time.Second) // For the answers that were given.
}

// accept takes no request whose answer would go anywhere but to an inbox: it could land in a stream.
func (a *API) accept(handle handler, r micro.Request) {
	reply, data, wantsProgress := r.Reply(), r.Data(), r.Headers().Get(wire.ProgressHeader) != ""
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ctx.Err() != nil || reply != "" && !strings.HasPrefix(reply, nats.InboxPrefix) {
		return
	}
	a.requests.Go(func() {
		ctx, cancel := a.whileHeard(reply)
		defer cancel()
		var report func(bus.Progress)
		if wantsProgress {
			report = func(p bus.Progress) {
				data, _ := json.Marshal(p) // A view always encodes.
				_ = a.store.Conn.PublishMsg(&nats.Msg{Subject: reply, Data: data, Header: nats.Header{wire.ProgressHeader: {"1"}}})
			}
		}
		answer, err := handle(ctx, report, data)
		if reply == "" || errors.Is(err, service.ErrStopping) {
			return
		}
		if err == nil {
			err = a.store.Conn.Publish(reply, answer)
		}
		if err != nil {
			_ = a.store.Conn.PublishMsg(failure(reply, err)) // Nobody is left to tell.
		}
	})
}

// whileHeard returns a context that ends when nobody listens on a reply subject any more.
func (a *API) whileHeard(reply string) (context.Context, context.CancelFunc) {
	if reply == "" {
		return context.WithTimeout(a.ctx, unheardLimit)
	}
	ctx, cancel := context.WithCancel(a.ctx)
	var check func()
	check = func() {
		if !a.store.Listens(reply) {
			cancel()
		} else if ctx.Err() == nil {
			time.AfterFunc(listenCheck, check)
		}
	}
	first := time.AfterFunc(listenCheck, check)
	return ctx, func() {
		first.Stop()
		cancel()
	}
}

func failure(reply string, err error) *nats.Msg {
	coded := bus.ErrorOf(err)
	// The server passes the system's error on as text.
	if _, known := errors.AsType[*bus.Error](err); !known && strings.Contains(coded.Message, syscall.ENOSPC.Error()) {
		coded.Code = bus.CodeDiskFull
	}
	data, _ := json.Marshal(map[string]*bus.Error{"error": coded}) // An error always encodes.
	summary := fmt.Sprintf("%.200s", strings.Join(strings.Fields(coded.Message), " "))
	return &nats.Msg{Subject: reply, Data: data, Header: nats.Header{micro.ErrorCodeHeader: {string(coded.Code)}, micro.ErrorHeader: {summary}}}
}
