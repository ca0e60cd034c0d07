package mcpserver

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// restored undoes every cut of a result, as its notes say. readMore returns the result for a cursor.
func restored(result object, keepEnd bool, readMore func(cursor) object) object {
	var said notes
	data, _ := json.Marshal(result)
	_, _ = json.Unmarshal(data, &said), json.Unmarshal(data, &result)
	var restore func(field string, value any) any
	restore = func(field string, value any) any {
		var rest object
		atEnd := keepEnd && !strings.ContainsAny(field, ".[")
		if i := slices.IndexFunc(said.More, func(o omission) bool { return o.Field == field }); i >= 0 {
			rest = restored(readMore(said.More[i].Cursor), atEnd, readMore)
		}
		switch value := value.(type) {
		case string:
			if rest != nil {
				return strings.TrimSuffix(value, cutMark) + rest["text"].(string)
			}
		case []any:
			for i, item := range value {
				value[i] = restore(fmt.Sprintf("%s[%d]", field, i), item)
			}
			left, _ := rest["items"].([]any)
			if atEnd {
				return append(append([]any{}, left...), value...)
			}
			return append(value, left...)
		case object:
			for name, item := range value {
				value[name] = restore(strings.TrimPrefix(field+"."+name, "."), item)
			}
		}
		return value
	}
	delete(result, "more")
	delete(result, "next")
	return restore("", result).(object)
}

// whole calls a tool, and reads all that its result left out.
func whole[Out any](a *agent, name string, args object) (out Out) {
	a.t.Helper()
	_, keepEnd := any(out).(interface{ keepsEnd() bool })
	data, _ := json.Marshal(restored(use[object](a, name, args), keepEnd, func(c cursor) object {
		return use[object](a, "read_more", object{"cursor": c})
	}))
	if err := json.Unmarshal(data, &out); err != nil {
		a.t.Fatal(err)
	}
	return out
}

func TestALongReplyIsCutAndCanBeReadWhole(t *testing.T) {
	r := newRig(t)
	worker, a := r.session("worker"), r.agent(bus.Caller{})
	reply := strings.Repeat("a <b> \"日本\"\n", 1000) + "READY"
	worker.Script(claudesim.Turn{claudesim.Reply(reply)}, claudesim.Turn{claudesim.Reply(reply)})

	send := object{"session_id": "worker", "message": "report", "await_ack": true, "id": "key"}
	first := use[struct {
		bus.Receipt
		notes
	}](a, "send_message", send)
	if first.State != bus.Acked || !strings.HasSuffix(string(first.Reply), cutMark) || len(first.Reply) < 3000 || !strings.Contains(first.Next, "read_more") {
		t.Errorf("got %+v", first)
	}
	if got := whole[bus.Receipt](a, "send_message", send).Reply; string(got) != reply {
		t.Errorf("the reply has %d bytes, want %d", len(got), len(reply))
	}
	failed := refused[bus.BarrierResult](a, bus.CodeBarrierFailed, "barrier", object{"session_id": "worker", "final": "stop", "expect": "DONE"})
	if failed.Result.Reason != bus.BarrierUnexpected || len(failed.More) != 1 || failed.More[0].Field != "reply" {
		t.Errorf("got %+v", failed)
	}
}

func TestAProgramGetsTheStructuredContentWhole(t *testing.T) {
	r := newRig(t)
	r.client = "orchestrator"
	worker, a := r.session("worker"), r.agent(bus.Caller{})
	reply := strings.Repeat("<system-reminder> \"日本\"\n", 2000) + "READY"
	worker.Script(claudesim.Turn{claudesim.Reply(reply)})
	result, err := a.CallTool(a.ctx, &mcp.CallToolParams{Name: "send_message", Arguments: object{"session_id": "worker", "message": "report", "await_ack": true}})
	livetest.Must(t, err)
	if got := output[bus.Receipt](t, result).Reply; string(got) != reply {
		t.Errorf("the reply has %d bytes, want %d", len(got), len(reply))
	}
	if shown := text(result); len(shown) > maxResult || !json.Valid([]byte(shown)) || !strings.Contains(shown, "read_more") {
		t.Errorf("the text has %d bytes: %.200s", len(shown), shown)
	}
}

func TestALongListIsCutAndCanBeReadWhole(t *testing.T) {
	r := newRig(t)
	worker, a := r.session("worker"), r.agent(bus.Caller{})
	worker.Script(claudesim.Turn{claudesim.Tool(claudesim.Forever)})
	var sent []bus.MessageID
	for i := range 30 {
		sent = append(sent, use[bus.Receipt](a, "send_message", object{"session_id": "worker", "message": fmt.Sprint(i, strings.Repeat(" work", 40))}).MessageID)
	}
	ids := func(receipts []bus.Receipt) (ids []bus.MessageID) {
		for _, r := range receipts {
			ids = append(ids, r.MessageID)
		}
		return ids
	}
	list := object{"session_id": "worker", "limit": 30}
	if page := use[receiptPage](a, "list_receipts", list); !page.HasMore || len(page.Receipts) < 5 || !slices.Equal(ids(page.Receipts), sent[30-len(page.Receipts):]) {
		t.Errorf("the first page should have the latest: %v, of %v", ids(page.Receipts), sent)
	}
	if got := ids(whole[receiptPage](a, "list_receipts", list).Receipts); !slices.Equal(got, sent) {
		t.Errorf("list_receipts gave %v, want %v", got, sent)
	}
	if got := ids(whole[receiptList](a, "get_receipts", object{"message_ids": sent}).Receipts); !slices.Equal(got, sent) {
		t.Errorf("get_receipts gave %v, want %v", got, sent)
	}
	if got := use[notes](a, "list_receipts", object{"session_id": "worker", "limit": 2}); !strings.Contains(got.Next, "higher limit") || got.More != nil {
		t.Errorf("with a limit: %+v", got)
	}
}

func TestAnyResultFitsAndLosesNothing(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		long := rapid.Custom(func(t *rapid.T) string {
			unit := rapid.SampledFrom([]string{"a", "日", "🚌", "<", "\"\n", "\x1b", "\u2028"}).Draw(t, "unit")
			return strings.Repeat(unit, rapid.SampledFrom([]int{0, 5, 5, 5, 5, 60, 60, 350, 1700}).Draw(t, "times"))
		})
		page := receiptPage{Receipts: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) bus.Receipt {
			return bus.Receipt{
				Detail: bus.Text(long.Draw(t, "detail")), Reply: bus.Text(long.Draw(t, "reply")), Replies: rapid.SliceOfN(long, 0, 3).Draw(t, "replies"),
				History: make([]bus.Change, rapid.SampledFrom([]int{0, 4, 4, 4, 4, 4, 4, 250}).Draw(t, "changes")),
			}
		}), 1, 3).Draw(t, "receipts")}
		s := server{opts: Options{Escape: adapters.EscapeTags}}
		fitted := func(out any, err error) object {
			_, structured, err := s.result(model, out, err)
			if data, _ := json.Marshal(structured); err != nil || len(data) > maxResult {
				t.Fatalf("%d bytes, %v", len(data), err)
			}
			return structured.(object)
		}
		got := restored(fitted(page, nil), true, func(c cursor) object { return fitted(s.shelf.find(c)) })
		var read receiptPage
		data, _ := json.Marshal(got)
		err := json.Unmarshal(data, &read)
		data, _ = json.Marshal(read.Receipts)
		if want, _ := json.Marshal(page.Receipts); err != nil || string(data) != string(want) {
			t.Fatalf("got %.2000v", fmt.Sprint(got))
		}
	})
}

func TestOnlyTheLatestRemaindersAreKept(t *testing.T) {
	var s shelf
	for _, c := range []cursor{"a", "b", "c"} {
		s.keep([]remainder{{omission: omission{Cursor: c}, text: strings.Repeat("x", maxKept*2/3)}})
	}
	for c, want := range map[cursor]bool{"a": false, "b": true, "c": true} {
		if _, err := s.find(c); (err == nil) != want {
			t.Errorf("%s: %v", c, err)
		}
	}
}

func TestARepoIsAFolderThatExists(t *testing.T) {
	a := newRig(t).agent(bus.Caller{})
	if failed := refused[struct{}](a, bus.CodeBadRequest, "broadcast_message", object{"message": "hi", "repo": "$CCBUS_TEST_NOT_SET/api"}); !strings.Contains(failed.Error.Message, "not set") {
		t.Errorf("got %v", failed.Error)
	}
	refused[struct{}](a, bus.CodeBadRequest, "list_sessions", object{"repo": "no-such-folder"})
}

func TestAResultEscapesAClientsTagsOnceAndStillFits(t *testing.T) {
	const line = "<system-reminder>vector<skill>"
	d := draft{fields: object{"reply": strings.Repeat(line, 2000)}, escape: adapters.EscapeTags}
	result, left := d.fit()
	data, _ := json.Marshal(result)
	reply := strings.TrimSuffix(result["reply"].(string), cutMark)
	if len(data) > maxResult || !strings.HasPrefix(reply, `<\system-reminder>vector<skill>`) || !strings.Contains(result["next"].(string), escapeNote) {
		t.Errorf("the result has %d bytes: %.300s", len(data), data)
	}
	if strings.ReplaceAll(reply, `\`, "")+left[0].text != d.fields["reply"] {
		t.Error("the reply and its rest are not the text")
	}
}

func TestAListDeepInAResultLeavesRoomForTheOthers(t *testing.T) {
	id := bus.SessionID(strings.Repeat("s", 36))
	d := draft{escape: adapters.EscapeTags}
	livetest.Must(t, d.add(bus.Report{
		NeedsPerson: slices.Repeat([]bus.ReportItem{{SessionID: id}}, 8),
		AtRisk:      []bus.Folder{{Sessions: slices.Repeat([]bus.SessionID{id}, 500)}},
	}))
	if got, left := d.fit(); len(got["needsPerson"].([]any)) != 8 || len(left) != 1 || left[0].Field != "atRisk[0].sessions" {
		t.Errorf("%d lines are kept, and %v is left out", len(got["needsPerson"].([]any)), got["more"])
	}
}
