package projections

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// An alert's text begins with a word of ours, so that no program takes it for an option. It ends with
// a command that has only ids and the names of tasks, which are safe in a shell. Names and quotations stand between the two.

// alertText returns an alert's line, and a shorter one for a digest. v and quote have only what the target may see.
func (st *State) alertText(c events.AlertCause, v bus.Session, quote string) (line, brief string) {
	who := string(v.SessionID[:min(len(v.SessionID), 8)])
	if v.Name != "" {
		who = fmt.Sprintf("%s (%s)", oneLine(string(v.Name), 60), who)
	}
	what, command := st.alertWords(c, v)
	return fmt.Sprintf("Session %s on %s %s%s. %s", who, st.machine, what, quoted(quote), command), who + " " + what
}

func quoted(text string) string {
	if text = oneLine(text, events.MaxPreview); text == "" {
		return ""
	}
	return ": “" + strings.NewReplacer("“", `"`, "”", `"`).Replace(text) + "”"
}

func (st *State) alertWords(c events.AlertCause, v bus.Session) (what, command string) {
	show := "ccbus show " + string(st.Successor(c.Session))
	answerThere := "Answer in the session; see: " + show
	switch attention := bus.Attention(c.Attention); {
	case c.Kind == events.AlertLimit:
		what = "is at a usage limit"
		if v.Account != "" {
			what += " of the account " + oneLine(string(v.Account), 60)
		}
		if c.ResetsAt != 0 {
			what += " until " + clockTime(c.ResetsAt)
		}
		return what, "Run: ccbus accounts"
	case attention == bus.AttentionHeld:
		return "has a message held for approval", answerThere
	case attention == bus.AttentionBlocked:
		return "is blocked by an error that no wait will cure", "Run: " + show
	case attention == bus.AttentionQuestion:
		return "has a question", "Put your answer after: " + st.commandToAnswer(c.Session)
	case attention == bus.AttentionUnanswered && events.SubjectSafe(c.Message):
		return fmt.Sprintf("left a message unanswered (%s)", strings.ReplaceAll(string(c.Reason), "_", " ")), "Run: ccbus resend " + string(c.Message)
	case attention == bus.AttentionUnanswered:
		return "left a message unanswered", "Run: ccbus unanswered"
	case c.Stall == events.StallTurn:
		return "is stalled, and has written nothing since " + clockTime(c.Since), "Look at the session; see: " + show
	case c.Stall == events.StallMail && st.Sessions[c.Session].refusesWake() == nil:
		return "is stalled, with mail waiting since " + clockTime(c.Since), "Run: ccbus wake " + string(c.Session)
	case c.Stall == events.StallMail:
		return "is stalled, with mail waiting since " + clockTime(c.Since), "For the cause, run: ccbus receipts --pending " + string(c.Session)
	case c.Wait == events.WaitPermission:
		return "is waiting for permission to use " + cmp.Or(oneLine(c.Tool, 100), "a tool"), answerThere
	case c.Wait == events.WaitQuestion:
		return "is waiting for the answer to a question", answerThere
	case c.Wait == events.WaitHeldMessage:
		return "is waiting for a held message to be approved", answerThere
	case c.Wait == events.WaitLimitMenu:
		return "is waiting at the usage limit menu", answerThere
	}
	return "is waiting at a dialog", answerThere
}

// textWithoutSession is the text of a test, or of an alert whose task is removed or whose session a damaged store has lost.
func (st *State) textWithoutSession(c events.AlertCause) string {
	if c.Kind == events.AlertTest {
		return fmt.Sprintf("This is a test of the alerts of ccbus on %s. Run: ccbus alerts", st.machine)
	}
	if c.Task != "" {
		return fmt.Sprintf("Task %s on %s has been removed since this alert. Run: ccbus task ls", c.Task, st.machine)
	}
	return fmt.Sprintf("Session %s on %s needed a person. Run: ccbus ls", c.Session, st.machine)
}

func (st *State) digestText(briefs []string) string {
	const named = 3
	list := strings.Join(briefs[:min(len(briefs), named)], "; ")
	if len(briefs) > named {
		list += fmt.Sprintf("; and %d more", len(briefs)-named)
	}
	command := "ccbus alerts"
	if len(briefs) > recentAlerts {
		command += fmt.Sprintf(" --limit %d", min(len(briefs), maxAlerts))
	}
	return fmt.Sprintf("There are %d alerts on %s: %s. Run: %s", len(briefs), st.machine, list, command)
}

func clockTime(t events.Time) string { return t.Std().Format("Jan 2 15:04 UTC") }

// oneLine returns at most so many characters of a text, with a space for each run of those that cannot be seen.
func oneLine(text string, most int) string {
	line := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(line) > most {
		return string(line[:most-1]) + "…"
	}
	return string(line)
}
