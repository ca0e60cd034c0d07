package driver

import (
	"context"
	"time"
)

const (
	// promptAnswer is how long a visit waits for a process to answer.
	promptAnswer = 500 * time.Millisecond
	// catchUp is how long a process that has been stopped is given to write the records that it had in memory.
	catchUp = 2 * time.Second
)

// MayOweRecords reports whether the session's process is stopped, or has only just gone on. Ask before concluding from
// time alone that a record will never come. ping waits for an answer from the process. If the process cannot be asked,
// time alone must do. After a result of true, the session is observed again once the process has caught up or ended.
func (v *Visit) MayOweRecords(ping func(context.Context) error) bool {
	d, id := v.driver, v.ID
	if d.stopped.Get(id) {
		return true
	}
	ctx, cancel := context.WithTimeout(d.open, promptAnswer)
	defer cancel()
	err := ping(ctx)
	if v.Look.NoteShortage(err); err == nil || ctx.Err() == nil {
		return false
	}
	d.stopped.Set(id, true)
	go func() {
		_ = ping(d.open) // It fails if the process ends, which is a reason to look again too.
		select {
		case <-d.open.Done():
		case <-time.After(catchUp):
			d.stopped.SetIf(false, id, false)
			d.Touch(id)
		}
	}()
	return true
}
