package simulation

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// damagedStore is a store that is deleted under the running daemon, which writes it again from
// memory, or whose log loses its end while no daemon runs.
type damagedStore struct{}

// reportedLost stands for the receipt of a message that was only in the lost frames.
const reportedLost bus.ReceiptState = "reported lost"

func init() {
	actions := weighted(2, "delete the store", up, func(w *world) { w.daemon.salvage() })
	for _, frames := range []int{1, 4} {
		possible := func(w *world) bool { return !up(w) && len(w.daemon.log) > 0 }
		actions = append(actions, weighted(2, fmt.Sprint("cut the log by ", frames), possible, func(w *world) { w.daemon.cutLog(frames) })...)
	}
	addFault[damagedStore](actions)
}

func (*damagedStore) mend(*world) {}

// salvage leaves a store that holds the state, and no frame.
func (d *daemon) salvage() {
	var snapshot bytes.Buffer
	d.must(d.state.Snapshot(&snapshot))
	d.base, d.log = snapshot.Bytes(), nil
}

// cutLog loses up to so many frames. What they settled is open again, and must settle without a false ack or a second run.
func (d *daemon) cutLog(frames int) {
	for ; frames > 0 && len(d.log) > 0; frames-- {
		frame, err := events.Decode(d.log[len(d.log)-1])
		d.must(err)
		// The run's requests take the session to be known. Nothing can stand in for a delivery that the client has yet to record.
		if frame.Session == session && frame.Seq == 1 || slices.ContainsFunc(frame.Events, func(e events.Event) bool { return events.KindOf(e) == events.KindOf(events.DeliveryStarted{}) }) {
			break
		}
		d.log = d.log[:len(d.log)-1]
	}
	faultOf[blind](d.world).noticed = false // That finding may be among the frames.
	left := d.replayed()
	for _, m := range d.accepted {
		if r, known := left.Receipt(m.ID); !known {
			d.final[m.ID] = reportedLost
		} else if !r.State.Final() {
			delete(d.final, m.ID)
		}
	}
}

func TestADamagedStoreGivesNoFalseAckAndNoSecondRun(t *testing.T) {
	for _, names := range []string{
		"send; work; delete the store; send; crash; answer and finish; start",
		"send; pass 1s; answer and finish; pass 1s; crash; cut the log by 1; start; send",
		"go blind; observe; crash; cut the log by 4; start; send",
		"send; send; crash; cut the log by 1; start; send",
		"send; pass 1s; answer and finish; flush; observe; crash; cut the log by 4; start",
	} {
		runNamed(t, names)
	}
}
