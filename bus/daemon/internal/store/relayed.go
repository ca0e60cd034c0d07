package store

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
)

// Machines returns the machines whose sessions have views in the stream.
func (v *Views) Machines(ctx context.Context) ([]bus.Machine, error) {
	v.js.running.RLock()
	defer v.js.running.RUnlock()
	stream, err := v.js.Stream(ctx, wire.ViewsStream)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(wire.SessionPrefix+">"))
	if err != nil {
		return nil, err
	}
	machines := map[bus.Machine]bool{}
	for subject := range info.State.Subjects {
		name, _, _ := strings.Cut(strings.TrimPrefix(subject, wire.SessionPrefix), ".")
		machines[bus.Machine(name)] = true
	}
	return slices.Collect(maps.Keys(machines)), nil
}

// Last returns the last view of each of a machine's sessions, and of each of its receipts that is not final.
func (v *Views) Last(ctx context.Context, machine bus.Machine) (sessions []bus.Session, receipts []bus.Receipt, err error) {
	v.js.running.RLock()
	defer v.js.running.RUnlock()
	config := jetstream.ConsumerConfig{
		Description: ownConsumer, DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy,
		FilterSubjects: []string{wire.SessionSubject(machine, "*"), wire.ReceiptSubject(machine, "*", "*")},
	}
	err = read(ctx, v.stream, config, func(_ uint64, msg jetstream.Msg) bool {
		var s bus.Session
		var r bus.Receipt
		if strings.HasPrefix(msg.Subject(), wire.SessionPrefix) {
			if json.Unmarshal(msg.Data(), &s) == nil && s.Machine == machine {
				sessions = append(sessions, s)
			}
		} else if json.Unmarshal(msg.Data(), &r) == nil && r.Machine == machine && !r.State.Final() {
			receipts = append(receipts, r)
		}
		return true
	})
	return sessions, receipts, err
}

// LastTasks returns the last view on each task's subject.
func (v *Views) LastTasks(ctx context.Context) (tasks []bus.Task, err error) {
	v.js.running.RLock()
	defer v.js.running.RUnlock()
	config := jetstream.ConsumerConfig{Description: ownConsumer, DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy, FilterSubject: wire.TaskSubject("*", "*")}
	err = read(ctx, v.stream, config, func(_ uint64, msg jetstream.Msg) bool {
		var t bus.Task
		if json.Unmarshal(msg.Data(), &t) == nil && msg.Subject() == wire.TaskSubject(t.Machine, t.TaskID) {
			tasks = append(tasks, t)
		}
		return true
	})
	return tasks, err
}
