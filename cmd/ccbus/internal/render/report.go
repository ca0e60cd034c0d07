package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// A page shows so much of the finished work, and so many of each session's pending messages.
const doneOnPage, pendingOnPage = 25, 3

// section is one heading of a report, as a terminal and Markdown both show it.
type section struct {
	title   string
	entries []entry
	// more says what is left out, and next is the command that shows it.
	more, next string
}

// entry is one thing in a section. Its subject and its fields' values may be anybody's text, and its state is ccbus's own words.
type entry struct {
	subject string
	state   display.Span
	at      bus.Time
	fields  []display.Field
	next    string
}

func sectionsOf(r bus.Report) []section {
	failed := section{title: "Failed", entries: entriesOf(r, r.Failed, display.Red)}
	if r.OlderUnanswered > 0 {
		failed.more, failed.next = "Unanswered from before this period: "+display.Count(r.OlderUnanswered, "message")+".", "ccbus unanswered --since 365d"
	}
	shown := min(len(r.Done), doneOnPage)
	done := section{title: "Done", entries: entriesOf(r, r.Done[:shown], display.Green)}
	if more := len(r.Done) - shown + r.MoreDone; more > 0 {
		done.more, done.next = fmt.Sprintf("And %d earlier.", more), "ccbus receipts SESSION"
	}
	inLine := map[bus.SessionID]int{}
	pending := section{title: "Pending", entries: entriesOf(r, slices.DeleteFunc(slices.Clone(r.Pending), func(item bus.ReportItem) bool {
		inLine[item.SessionID] += onlyIf(item.Kind != bus.ItemTask, 1)
		return item.Kind == bus.ItemMessage && inLine[item.SessionID] > pendingOnPage
	}), display.Cyan)}
	if more := len(r.Pending) - len(pending.entries); more > 0 {
		pending.more, pending.next = fmt.Sprintf("And %d behind those.", more), "ccbus receipts SESSION --pending"
	}
	return []section{
		{title: "Out of reach", entries: absenceEntries(r.OutOfReach)},
		{title: "Needs you", entries: entriesOf(r, r.NeedsPerson, display.Yellow)}, failed, pending,
		done, {title: "At risk", entries: each(r.AtRisk, folderEntry)}, {title: "Accounts", entries: slices.DeleteFunc(each(r.Accounts, accountEntry), entry.isBare)},
	}
}

func (s section) isEmpty() bool { return len(s.entries) == 0 && s.more == "" }

func (e entry) isBare() bool {
	return !slices.ContainsFunc(e.fields, func(f display.Field) bool { return f.Value.Text != "" })
}

func each[T any](items []T, entryOf func(T) entry) (entries []entry) {
	for _, item := range items {
		entries = append(entries, entryOf(item))
	}
	return entries
}

func entriesOf(r bus.Report, items []bus.ReportItem, style display.Style) []entry {
	return each(items, func(item bus.ReportItem) entry {
		state := onlyIf(item.Kind == bus.ItemBarrier, "barrier ") + string(item.State) + onlyIf(item.Reason != "", " ("+string(item.Reason)+")")
		subject := cmp.Or(onlyIf(item.Kind == bus.ItemTask, "task "+string(item.TaskName)), string(item.SessionName), string(item.SessionID))
		return entry{
			subject: subject + onlyIf(item.Machine != r.Machine, "@"+string(item.Machine)), state: style.Of(cmp.Or(string(item.Attention), state)), at: item.At, next: item.Next,
			fields: []display.Field{
				display.Labelled("id", item.Key), display.Labelled("text", item.Preview), display.Labelled("detail", item.Detail),
				display.Labelled("reply", item.Reply), display.Labelled("commit", item.Head),
			},
		}
	})
}

// absenceEntries gives one entry to the machines that are out of reach for the same cause, as all are while the hub is.
func absenceEntries(absent []bus.Absence) (entries []entry) {
	places := map[bus.Text]int{}
	for _, a := range absent {
		if i, known := places[a.Detail]; known {
			entries[i].subject, entries[i].at = entries[i].subject+", "+string(a.Machine), bus.Time{}
			continue
		}
		places[a.Detail], entries = len(entries), append(entries, entry{
			subject: string(a.Machine), state: display.Yellow.Of("what needs you there is not known"), at: a.LastHeardAt,
			fields: []display.Field{display.Labelled("detail", a.Detail)}, next: "ccbus machines",
		})
	}
	return entries
}

func folderEntry(f bus.Folder) entry {
	e := entry{subject: display.ShortPath(f.Cwd), state: display.Dim.Of("not known"), fields: []display.Field{display.Labelled("detail", f.Detail)}, next: f.Next}
	counted := func(n *int, noun string) string {
		if n == nil || *n == 0 {
			return ""
		}
		return display.Count(*n, noun)
	}
	if counts := display.Join(", ", counted(f.DirtyFiles, "uncommitted file"), counted(f.UnpushedCommits, "unpushed commit")); counts != "" {
		e.state = display.Yellow.Of(counts)
	}
	return e
}

func accountEntry(a bus.AccountUsage) entry {
	e := entry{subject: a.Name, state: display.Red.Of(onlyIf(a.IsLimited(), "limited")), next: "ccbus accounts", fields: []display.Field{
		display.Labelled("limit", LimitText(a.Account)),
		display.Labelled("tokens", TokensText(a.Tokens)),
		display.Labelled("lost", onlyIf(a.LostToLimits > 0, display.Period(time.Duration(a.LostToLimits))+" to limits")),
	}}
	for _, q := range a.Quota {
		e.fields = append(e.fields, display.Field{Label: "quota", Value: quotaSpan(q)})
	}
	return e
}

const reportTime = "Mon 2 Jan 15:04"

func reportTitle(r bus.Report) string {
	return "From " + r.Since.Local().Format(reportTime) + " to " + r.At.Local().Format(reportTime)
}

// reportSummary counts the lists of work, since a page leaves out those that are empty.
func reportSummary(r bus.Report) string {
	return fmt.Sprintf("%d for you, %d failed, %d pending, %d done.", len(r.NeedsPerson), len(r.Failed), len(r.Pending), len(r.Done)+r.MoreDone) +
		onlyIf(len(r.OutOfReach) > 0, " Out of reach: "+display.Count(len(r.OutOfReach), "machine")+".")
}

// Report writes a report for a terminal. A command is never wrapped, so that it can be copied.
func Report(out *display.Screen, r bus.Report) {
	out.Line(display.Dim.Of(reportTitle(r)+": "), display.Text(reportSummary(r)))
	for _, warning := range r.Warnings {
		out.Hanging(display.Yellow.Of("Warning: "), display.Text(warning))
	}
	for _, s := range sectionsOf(r) {
		if s.isEmpty() {
			continue
		}
		out.Line()
		out.Line(display.Bold.Of(strings.ToUpper(s.title)))
		for _, e := range s.entries {
			out.Line(display.Spaced(display.Bold.Of(e.subject), e.state, display.Dim.Of(when(e.at)))...)
			for _, f := range e.fields {
				if f.Value.Text != "" {
					out.Hanging(display.Dim.Format("  %-7s", f.Label), f.Value.Style.Of(display.Inert(f.Value.Text)))
				}
			}
			out.Line(display.Dim.Of("  next   "), display.Cyan.Of(e.next))
		}
		if s.more != "" {
			out.Line(display.Text(s.more+" "), display.Cyan.Of(s.next))
		}
	}
}

// ReportMarkdown writes a report as Markdown. Text that is not ccbus's own goes in code spans, where it can be no link, mention or HTML.
func ReportMarkdown(out *display.Screen, r bus.Report) {
	out.Printf("# ccbus report\n\n%s: %s\n", reportTitle(r), reportSummary(r))
	for _, warning := range r.Warnings {
		out.Printf("\nWarning: %s\n", codeSpan(warning))
	}
	for _, s := range sectionsOf(r) {
		if s.isEmpty() {
			continue
		}
		out.Printf("\n## %s\n\n", s.title)
		for _, e := range s.entries {
			out.Printf("- %s\n", display.Join(", ", codeSpan(e.subject), e.state.Text, onlyIf(!e.at.IsZero(), e.at.Local().Format(reportTime))))
			for _, f := range append(e.fields, display.Labelled("next", e.next)) {
				if f.Value.Text != "" {
					out.Printf("  - %s: %s\n", f.Label, codeSpan(f.Value.Text))
				}
			}
		}
		if s.more != "" {
			out.Printf("- %s %s\n", s.more, codeSpan(s.next))
		}
	}
}

// codeSpan fences one line of text with more backticks than it has in a row.
func codeSpan(text string) string {
	fence := "`"
	for text = display.Inert(text); strings.Contains(text, fence); {
		fence += "`"
	}
	pad := onlyIf(fence != "`", " ")
	return fence + pad + text + pad + fence
}
