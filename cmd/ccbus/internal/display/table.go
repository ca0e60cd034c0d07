package display

import (
	"slices"
	"strings"
)

const gap = 2

// Column describes one column of a table. A column that is empty in every row is left out.
type Column struct {
	Title string
	// Min is the least width to which the text may be cut on a narrow screen. Zero means no cutting.
	Min int
	// Spare, if above zero, lets the column be left out when cutting is not enough. The highest goes first.
	Spare int
	// KeepEnd cuts the start of the text instead, as suits a path.
	KeepEnd bool
}

// Table writes rows under their titles, a line each, within the screen's width.
func (s *Screen) Table(columns []Column, rows [][]Span) {
	cells := [][]Span{make([]Span, len(columns))}
	widths := make([]int, len(columns))
	for _, row := range rows {
		row = slices.Clone(row)
		for i := range row {
			row[i].Text = Inert(row[i].Text)
			widths[i] = max(widths[i], widthOf(row[i].Text))
		}
		cells = append(cells, row)
	}
	for i, column := range columns {
		if cells[0][i] = Dim.Of(column.Title); widths[i] > 0 {
			widths[i] = max(widths[i], widthOf(column.Title))
		}
	}
	limit := s.Width()
	if limit > 0 {
		narrow(columns, widths, limit)
	}

	var out strings.Builder
	for _, row := range cells {
		start, written := 0, 0
		for i, cell := range row {
			room := widths[i]
			if limit > 0 {
				room = min(room, limit-start)
			}
			if room <= 0 {
				continue
			}
			cut := fit
			if columns[i].KeepEnd {
				cut = fitEnd
			}
			if text := cut(cell.Text, room); text != "" {
				out.WriteString(strings.Repeat(" ", start-written) + s.paint(cell.Style, text))
				written = start + widthOf(text)
			}
			start += room + gap
		}
		out.WriteByte('\n')
	}
	s.write(out.String())
}

// narrow brings widths within limit as far as the columns allow. A width of zero leaves a column out.
func narrow(columns []Column, widths []int, limit int) {
	least := slices.Clone(widths)
	for i, column := range columns {
		if column.Min > 0 {
			least[i] = min(widths[i], column.Min)
		}
	}
	for total(least) > limit {
		i := highest(widths, func(i int) int { return columns[i].Spare })
		if i < 0 {
			break
		}
		widths[i], least[i] = 0, 0
	}
	for total(widths) > limit {
		i := highest(widths, func(i int) int { return widths[i] - least[i] })
		if i < 0 {
			break
		}
		widths[i]--
	}
}

// highest returns the shown column with the highest score above zero, or -1.
func highest(widths []int, score func(int) int) int {
	best, top := -1, 0
	for i, width := range widths {
		if width > 0 && score(i) > top {
			best, top = i, score(i)
		}
	}
	return best
}

func total(widths []int) int {
	sum := -gap
	for _, width := range widths {
		if width > 0 {
			sum += width + gap
		}
	}
	return sum
}

// Field is one labelled value. A field with no text is left out.
type Field struct {
	Label string
	Value Span
}

// Fields writes values beside their labels, wrapped and never cut.
func (s *Screen) Fields(fields ...Field) {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return f.Value.Text == "" })
	indent := 0
	for _, f := range fields {
		indent = max(indent, widthOf(Inert(f.Label))+gap)
	}
	for _, f := range fields {
		label := Inert(f.Label)
		s.Hanging(Dim.Of(label+strings.Repeat(" ", indent-widthOf(label))), f.Value)
	}
}

// Hanging writes lead and then text, whose further lines are indented to match.
func (s *Screen) Hanging(lead, text Span) {
	indent := widthOf(Inert(lead.Text))
	for paragraph := range strings.SplitSeq(InertLines(text.Text), "\n") {
		for _, line := range wrap(paragraph, s.Width()-indent) {
			s.Line(lead, text.Style.Of(line))
			lead = Plain.Of(strings.Repeat(" ", indent))
		}
	}
}
