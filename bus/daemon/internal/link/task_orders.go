package link

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

// This file carries tasks to their owners, and the owners' reports back. Both travel as messages and receipts do.

// TaskHost is the part of a Host that sends tasks to other machines, and takes theirs.
type TaskHost interface {
	// Workload describes this machine's workers and tasks.
	Workload() projections.Workload

	// TaskOutboxes says what this machine has to settle with each owner of its tasks.
	TaskOutboxes() map[bus.Machine]*projections.TaskOutbox
	// TasksReported records what an owner says of them.
	TasksReported(owner bus.Machine, reports []projections.TaskReport) error
	// LoseTasks ends the wait for those whose owner will never report them.
	LoseTasks(lose projections.LoseTasks) error

	// TakeOrder logs another machine's order, unless the log has it already.
	TakeOrder(from bus.Machine, order projections.TaskOrder) (projections.TaskReport, error)
	// ReportTask returns what a machine is told of a task that it has sent.
	ReportTask(to bus.Machine, id bus.TaskID) projections.TaskReport
	// RecountTask raises a task's revision above the one that its sender knows, which reports it.
	RecountTask(recount projections.RecountTask) error
}

// taskPacket is the part of a packet that is about tasks.
type taskPacket struct {
	Order *projections.TaskOrder `json:"order,omitempty"`
	// Known asks for a report of each task whose revision is not the given one.
	Known   map[bus.TaskID]uint64    `json:"known,omitempty"`
	Reports []projections.TaskReport `json:"reports,omitempty"`
}

// taskCopier is what a copier remembers of its peer's tasks.
type taskCopier struct {
	// copiedAt has the orders that are not confirmed, by their keys in the peer's stream.
	copiedAt map[string]time.Time
	askedAt  time.Time
}

func revisionOf(r projections.TaskReport) []uint64 {
	if r.View == nil {
		return []uint64{r.Order.Revision, 0}
	}
	return []uint64{r.Order.Revision, r.View.Revision}
}

// SendTaskReport sends a report, with its text, to the machine that sent the task. It never blocks.
func (l *Link) SendTaskReport(to bus.Machine, r projections.TaskReport) {
	l.mu.Lock()
	if p := l.member(to); p != nil && slices.Compare(revisionOf(p.reports[r.ID]), revisionOf(r)) <= 0 {
		if p.reports == nil {
			p.reports = map[bus.TaskID]projections.TaskReport{}
		}
		p.reports[r.ID] = r
	}
	l.mu.Unlock()
	l.OutboxChanged(to)
}

// copyReports returns a function to call, with mu held, once the hub has them.
func (k *copier) copyReports(b *batch) (stored func()) {
	k.c.mu.Lock()
	reports := maps.Clone(k.p.reports)
	k.c.mu.Unlock()
	for _, r := range reports {
		k.send(b, rand.Text(), packet{taskPacket: taskPacket{Reports: []projections.TaskReport{r}}})
	}
	return func() {
		maps.DeleteFunc(k.p.reports, func(id bus.TaskID, r projections.TaskReport) bool { return reports[id] == r })
	}
}

func (k *copier) copyOrders(b *batch, next extras, heard, live bool) {
	box := cmp.Or(k.c.Host.TaskOutboxes()[k.p.Name], &projections.TaskOutbox{})
	copiedAt := map[string]time.Time{}
	for _, o := range box.Orders {
		key := fmt.Sprintf("task-%s-%d", o.Task, o.Count.Revision)
		at, copied := k.tasks.copiedAt[key]
		if heard && o.Key == k.p.Keys.Login && (!copied || next.repeat || live && time.Since(at) >= askEvery) {
			at = time.Now()
			k.send(b, key, packet{taskPacket: taskPacket{Order: &o.TaskOrder}})
			copied = true
		}
		if copied {
			copiedAt[key] = at
		}
	}
	k.tasks.copiedAt = copiedAt

	if next.ask || live && time.Since(k.tasks.askedAt) >= askEvery {
		k.tasks.askedAt = time.Now()
		for ids := range slices.Chunk(slices.Sorted(maps.Keys(box.Known)), maxIDs) {
			known := map[bus.TaskID]uint64{}
			for _, id := range ids {
				known[id] = box.Known[id]
			}
			k.send(b, fmt.Sprintf("tasks-%x", digestOf(Encode(known))), packet{taskPacket: taskPacket{Known: known}})
		}
	}
}

func (c *connection) handleTasks(from bus.Machine, in taskPacket) error {
	if in.Order != nil {
		r, err := c.Host.TakeOrder(from, *in.Order)
		if err != nil {
			return err
		}
		c.SendTaskReport(from, r)
	}
	for id, known := range in.Known {
		if r := c.Host.ReportTask(from, id); r.View == nil || r.View.Revision > known {
			c.SendTaskReport(from, r)
		} else if r.View.Revision < known {
			if err := c.Host.RecountTask(projections.RecountTask{From: from, Task: id, Known: known}); err != nil {
				return err
			}
		}
	}
	if len(in.Reports) > 0 {
		return c.Host.TasksReported(from, in.Reports)
	}
	return nil
}

// ownersAtWork returns the machines from which news of a task is due.
func (l *Link) ownersAtWork() (owners []bus.Machine) {
	for owner, box := range l.Host.TaskOutboxes() {
		if len(box.Keys)+len(box.Orders) > 0 {
			owners = append(owners, owner)
		}
	}
	return owners
}

// askAboutTasks makes up for the reports that were lost before this connection, also of tasks that have failed.
func (c *connection) askAboutTasks() {
	for owner := range c.Host.TaskOutboxes() {
		c.AskForReceipts(owner)
	}
}

// orphanedTasks returns the commands that give up the tasks whose owners have left or were revoked.
func (l *Link) orphanedTasks() (list []projections.LoseTasks) {
	for owner, box := range l.Host.TaskOutboxes() {
		for _, key := range box.Keys {
			if l.ownerIsGone(owner, Outgoing{Key: key}) {
				list = append(list, projections.LoseTasks{Key: key, Cause: projections.TaskOwnerLeft})
			}
		}
	}
	return list
}

func (l *Link) loseTasks(list []projections.LoseTasks) (err error) {
	for _, lose := range list {
		err = cmp.Or(err, l.Host.LoseTasks(lose))
	}
	return err
}
