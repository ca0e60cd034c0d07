package projections

import (
	"bytes"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// CheckFind refuses a request with no key, too many, or one that is empty.
func CheckFind(request bus.FindRequest) error {
	if count := len(request.Keys); count == 0 || count > bus.MaxFind {
		return badRequest("give 1 to %d keys, and not %d", bus.MaxFind, count)
	}
	if slices.ContainsFunc(request.Keys, func(key string) bool { return strings.TrimSpace(key) == "" }) {
		return badRequest("one of the keys is empty")
	}
	return nil
}

// FindEach answers for keys or whole ids in their order, and stops once it has a page's worth of text.
func (st *State) FindEach(keys []string) (findings []bus.Finding) {
	direct, others := map[string]bus.Receipt{}, map[string][]*message{}
	for _, key := range keys {
		// Another machine's message may have the id that a key would get here.
		id := st.IDOfKey(key)
		if m := st.busMessages[id]; m != nil && m.From.Remote || m == nil && st.Outbox.byID[id] == nil {
			id = events.MessageID(key)
		}
		if r, known := st.Receipt(id); known && id == events.MessageID(key) {
			direct[key] = r
		} else if known {
			direct[key] = st.lastSending(r)
		} else {
			others[key] = nil
		}
	}
	copies := st.copiesOfBroadcasts(others)
	st.collect(others)

	size := 0
	for _, key := range keys {
		finding := bus.Finding{Key: key, Status: bus.Found}
		switch r, known := direct[key]; {
		case known:
			finding.Receipt = &r
		case len(copies[key]) > 1:
			finding.Status = bus.Ambiguous
		case len(copies[key]) == 1:
			r, _ = st.Receipt(copies[key][0])
			r = st.lastSending(r)
			finding.Receipt = &r
		case len(others[key]) > 0:
			finding.Receipt = &st.receipts(others[key])[0]
		default:
			finding.Status = bus.NotFound
		}
		if findings = append(findings, finding); finding.Receipt != nil {
			size += textSize(*finding.Receipt)
		}
		if size > mostTextInPage {
			break
		}
	}
	return findings
}

// lastSending follows a receipt through each move and resend that this machine has stored.
func (st *State) lastSending(r bus.Receipt) bus.Receipt {
	for r.ResentAs != "" && st.resendOf(r.ResentAs) == r.MessageID {
		r, _ = st.Receipt(r.ResentAs)
	}
	return r
}

// copiesOfBroadcasts returns the ids of the messages that were broadcast with each of some keys, without their resends.
func (st *State) copiesOfBroadcasts(keys map[string][]*message) map[string][]events.MessageID {
	copies := map[string][]events.MessageID{}
	note := func(m *events.BusMessage) {
		if _, wanted := keys[m.SendKey]; wanted && st.busMessages[m.ResendOf] == nil && st.Outbox.byID[m.ResendOf] == nil {
			copies[m.SendKey] = append(copies[m.SendKey], m.ID)
		}
	}
	for _, m := range st.busMessages {
		note(m.Bus)
	}
	for _, p := range st.Outbox.byID {
		note(&p.Message)
	}
	return copies
}

// fewIDs is how many ids are quicker to search an archive's bytes for than it is to decode them.
const fewIDs = 16

// collect adds to each entry of a map the messages that have its key for their present or former id.
func (st *State) collect(byID map[string][]*message) {
	consider := func(list []*message) {
		for _, m := range list {
			for _, id := range []events.MessageID{m.ID, m.FormerID} {
				if found, wanted := byID[string(id)]; wanted && !m.hidden() {
					byID[string(id)] = append(found, m)
				}
			}
		}
	}
	mayHold := func(b batch) bool {
		for id := range byID {
			if len(byID) > fewIDs || bytes.Contains(b.Data, []byte(id)) {
				return true
			}
		}
		return false
	}
	for _, s := range st.Sessions {
		consider(s.Pending)
		consider(s.Settled)
		for _, b := range s.Archive {
			if mayHold(b) {
				consider(b.messages(s.id))
			}
		}
	}
}
