package display

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func screen(width int) (*Screen, *strings.Builder) {
	var out strings.Builder
	return &Screen{Raw: &out, Size: func() (int, int) { return width, 24 }}, &out
}

func check(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s\n(%q)", got, want, got)
	}
}

func TestInert(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本 👩‍💻":          "plain é 日本 👩‍💻",
		"\x1b[2J\x1b]52;c;eA==\a": "␛[2J␛]52;c;eA==␇",
		"a\r\nb\tc\rd\b":          "a b c␍d␈",
		"\u009b2J\x7f":            "�2J�",
		"\x9b2J":                  "�2J",
		"gpj.\u202eexe\u2028":     "gpj.�exe�",
	} {
		check(t, Inert(text), want)
	}
	check(t, InertLines("a\r\n\tb\x1b"), "a\n\tb␛")
}

var columns = []Column{{Title: "ID"}, {Title: "NAME", Min: 6}, {Title: "EMPTY"}, {Title: "FOLDER", Min: 8, Spare: 1, KeepEnd: true}, {Title: "NOTE", Min: 6}}

func TestTableGivesWayInOrder(t *testing.T) {
	rows := [][]Span{
		{{Text: "1"}, {Text: "日本語の名前"}, {}, {Text: "/work/shop/api"}, {Text: "resets in 2h"}},
		{{Text: "2"}, {Text: "short"}, {}, {Text: "/tmp"}, {}},
	}
	for width, want := range map[int]string{
		0:  "ID  NAME          FOLDER          NOTE\n1   日本語の名前  /work/shop/api  resets in 2h\n2   short         /tmp\n",
		34: "ID  NAME      FOLDER      NOTE\n1   日本語…   …/shop/api  resets …\n2   short     /tmp\n",
		24: "ID  NAME       NOTE\n1   日本語の…  resets i…\n2   short\n",
		9:  "ID  NAME\n1   日本…\n2   short\n",
	} {
		s, out := screen(width)
		s.Table(columns, rows)
		check(t, out.String(), want)
	}
}

func TestAnyTableFitsAndIsInert(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.Map(rapid.String(), Plain.Of)
		rows := rapid.SliceOf(rapid.SliceOfN(cell, len(columns), len(columns))).Draw(t, "rows")
		width := rapid.IntRange(1, 60).Draw(t, "width")
		s, out := screen(width)
		s.Table(columns, rows)
		lines := strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
		if len(lines) != len(rows)+1 {
			t.Fatalf("%d lines for %d rows", len(lines), len(rows))
		}
		for _, line := range lines {
			if widthOf(line) > width || strings.ContainsFunc(line, Acts) {
				t.Fatalf("%q in %d columns", line, width)
			}
		}
	})
}

func TestFieldsWrapAndKeepLongWords(t *testing.T) {
	s, out := screen(24)
	s.Fields(Field{"state", Plain.Of("one two three four five\nsix")}, Field{"left out", Span{}}, Field{"at", Plain.Of("/a/path/longer/than/the/screen")})
	check(t, out.String(), "state  one two three\n       four five\n       six\nat     /a/path/longer/than/the/screen\n")
}

func TestColourAndStatusNeedATerminal(t *testing.T) {
	s, out := screen(80)
	write := func() {
		s.Status("reading")
		s.Line(Red.Of("a\x1b"), Plain.Of("b"))
		s.ClearStatus()
	}
	write()
	check(t, out.String(), "a␛b\n")

	out.Reset()
	s.Controls, s.Colour = true, true
	write()
	check(t, out.String(), "reading\r\x1b[K\x1b[31ma␛\x1b[0mb\n")
}

func TestAnimateSendsOnlyChangesAndRestoresTheScreen(t *testing.T) {
	s, out := screen(80)
	done := make(chan struct{})
	frames := 0
	s.Animate(done, time.Millisecond, func(canvas *Screen) {
		if frames++; frames == 3 {
			close(done)
		}
		canvas.Printf("%t\n", frames >= 3)
	})
	check(t, out.String(), takeOver+"\x1b[H\x1b[Kfalse\n\x1b[K\x1b[J\x1b[H\x1b[Ktrue\n\x1b[K\x1b[J"+giveBack)
}

func TestSpoken(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for d, want := range map[time.Duration]string{
		0: "now", 45 * time.Second: "in 45s", 112*time.Minute + time.Second: "in 1h 52m", 2 * time.Hour: "in 2h",
		76 * time.Hour: "in 3d 4h", -200 * time.Second: "3m ago", -47 * time.Hour: "1d ago",
	} {
		check(t, When(now.Add(d), now), want)
	}
	check(t, When(time.Time{}, now), "")
	check(t, Count(1, "commit")+", "+Count(0, "commit"), "1 commit, 0 commits")
	check(t, Bytes(512)+", "+Bytes(3<<20+400<<10), "512 B, 3.4 MiB")
	check(t, Bar(1, 4), "█████░░░░░░░░░░░░░░░ 1/4")
	check(t, Bar(0, 0), "░░░░░░░░░░░░░░░░░░░░ 0/0")
}
