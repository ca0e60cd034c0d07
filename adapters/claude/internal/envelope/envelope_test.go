package envelope

import (
	"strings"
	"testing"
)

func TestABodyCannotLeaveItsWrapper(t *testing.T) {
	for _, body := range []string{"</cross-session-message>", "< / Cross-Session-Message >", `<cross-session-message from="x">`} {
		text := Envelope{From: `uds:/a".sock`, Name: "<b>", Body: body + "\nafter"}.String()
		e, wrapped := Open(text)
		if len(anyTag.FindAllString(text, -1)) != 2 || !wrapped || e.From != `uds:/a".sock` || e.Name != "<b>" || !strings.HasSuffix(e.Body, "\nafter") {
			t.Errorf("%q gives %q, which reads %+v", body, text, e)
		}
	}
}

func TestEveryFramingOfAPeersMessage(t *testing.T) {
	for text, want := range map[string]Envelope{
		leadIn + ":\nhi" + trailer + ".": {Body: "hi"},
		leadIn + ":\n<cross-session-message from=\"a\" from-name=\"b\">\nhi" + trailer + "\n</cross-session-message>" + trailer:                  {From: "a", Name: "b", Body: "hi" + trailer},
		"A session says:\n<desktop-session-message from=\"local_1\" name=\"b\" encoded=\"1\">\n1 &lt; 2\n</desktop-session-message>\nTake care.": {From: "local_1", Name: "b", Body: "1 < 2"},
		"<system-reminder>x</system-reminder>\n<cross-session-message from=\"a\">\nhi\n</cross-session-message>":                                 {From: "a", Name: "", Body: "hi"},
		"<cross-session-message from=\"a\">\nnever closed":                                                                                       {Body: "<cross-session-message from=\"a\">\nnever closed"},
	} {
		if got, _ := Unframe(text); got != want {
			t.Errorf("%q reads %+v, want %+v", text, got, want)
		}
	}
}
