package projections_test

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// printMetrics prints the series that are not zero, of the metrics that have one of some words in their name.
func (s *scenario) printMetrics(names []string) {
	var lines []string
	for _, m := range s.state.Measure(projections.DaemonFacts{Tally: s.tally.Metrics()}, s.now).Metrics {
		for _, series := range m.Series {
			if (series.Value != 0 || series.Count != 0) && slices.ContainsFunc(names, func(name string) bool { return strings.Contains(m.Name, name) }) {
				lines = append(lines, fmt.Sprintf("%s{%s} %.4g", m.Name, strings.Join(series.Labels, ","), series.Value)+
					word(m.Kind == projections.Histogram, "count=%d le30=%d le120=%d", series.Count, series.Buckets[30], series.Buckets[120]))
			}
		}
	}
	slices.Sort(lines)
	s.printf("%s", cmp.Or(strings.Join(lines, "\n  "), "all zero"))
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func TestEachReasonHasItsSeries(t *testing.T) {
	counters := fmt.Sprint(new(projections.Tally).Metrics()[0].Series, new(projections.Tally).Metrics()[2].Series)
	reasons := regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(read(t, "../events/message.go")+read(t, "../bus/task.go"), -1)
	if len(reasons) < 20 {
		t.Fatalf("found only %q", reasons)
	}
	for _, reason := range reasons {
		if !strings.Contains(counters, " "+reason[1]+"]") {
			t.Errorf("%s would be counted as other; list it in metric_tally.go", reason[1])
		}
	}
}

func TestTheDocsListEachMetric(t *testing.T) {
	docs := read(t, "../docs/metrics.md")
	all := slices.Concat(
		projections.New("here").Measure(projections.DaemonFacts{Tally: new(projections.Tally).Metrics()}, epoch).Metrics,
		projections.HubFacts{}.Measure().Metrics,
	)
	for _, m := range all {
		labels := ""
		if len(m.Labels) > 0 {
			labels = "`" + strings.Join(m.Labels, "`, `") + "` "
		}
		if row := fmt.Sprintf("| `%s` | %s| ", m.Name, labels); !strings.Contains(docs, row) {
			t.Errorf("docs/metrics.md lacks the row %s", row)
		}
	}
	if rows := strings.Count(docs, "\n| `ccbus_"); rows != len(all) {
		t.Errorf("docs/metrics.md has %d rows for %d metrics", rows, len(all))
	}
}

func TestADaemonsHealth(t *testing.T) {
	for want, facts := range map[string][]projections.DaemonFacts{
		"[]":       {{}, {Hub: &bus.HubStatus{Link: bus.LinkUp}, Disk: projections.Disk{Dir: "/store", Free: 1 << 30}}},
		"[store]":  {{StoreDamaged: true}},
		"[disk]":   {{Disk: projections.Disk{Dir: "/store", Free: 1 << 20}}},
		"[config]": {{BadConfig: true}},
		"[link]": {
			{Hub: &bus.HubStatus{Link: bus.LinkDown}}, {Hub: &bus.HubStatus{Link: bus.LinkRefused}},
			{Hub: &bus.HubStatus{Link: bus.LinkUp, Problem: "storing this machine's views"}},
		},
	} {
		for _, facts := range facts {
			if got := fmt.Sprint(projections.New("here").Measure(facts, epoch).Failing); got != want {
				t.Errorf("%+v fails %s, want %s", facts, got, want)
			}
		}
	}
}

func BenchmarkMeasure(b *testing.B) {
	st := projections.New("here")
	for i := range 10_000 {
		id := fmt.Sprint("s", i)
		_, err := st.Apply(events.Frame{Session: events.SessionID(id), Seq: 1, At: epoch, Events: []events.Event{
			events.MessageStored{Message: events.BusMessage{ID: events.MessageID(id), Body: "waits"}},
		}})
		must(b, err)
	}
	var tally projections.Tally
	for b.Loop() {
		st.Measure(projections.DaemonFacts{Tally: tally.Metrics()}, epoch)
	}
}
