package projections

import "slices"

// MetricKind is the type of a metric, in Prometheus's sense.
type MetricKind int

// The kinds of metric.
const (
	Gauge MetricKind = iota
	Counter
	Histogram
)

// Metric is one named measure. Its labels take their values from fixed lists, and
// never from a name, an id or a text. So it is safe to show, and its series are bounded.
type Metric struct {
	Name, Help string
	Kind       MetricKind
	Labels     []string
	Series     []Series
}

// Series is a metric's value for one value of each label.
type Series struct {
	Labels []string
	// Value is the sum of the observations, in a histogram.
	Value float64
	// Count and Buckets belong to a histogram. Buckets counts the observations up to each bound.
	Count   uint64
	Buckets map[float64]uint64
}

func gauge(name, help string, labels ...string) *Metric {
	return &Metric{Name: name, Help: help, Labels: labels}
}

// at returns the series with these values of the labels, which starts at zero.
func (m *Metric) at(labels ...string) *Series {
	i := slices.IndexFunc(m.Series, func(s Series) bool { return slices.Equal(s.Labels, labels) })
	if i < 0 {
		i, m.Series = len(m.Series), append(m.Series, Series{Labels: slices.Clone(labels)})
	}
	return &m.Series[i]
}

// set gives a metric without labels its value.
func (m *Metric) set(value float64) *Metric {
	m.at().Value = value
	return m
}

// zeroed starts a series for each value of a metric's one label.
func zeroed[T ~string](m *Metric, values []T) *Metric {
	for _, value := range values {
		m.at(string(value))
	}
	return m
}

// labelValue returns a value if it is empty or one of those known, and else "other".
func labelValue[T ~string](value T, known []T) string {
	if value != "" && !slices.Contains(known, value) {
		return "other"
	}
	return string(value)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// Measurement is what a daemon or a hub shows to a monitor at one time.
type Measurement struct {
	Metrics []*Metric
	// Failing names the checks that fail, and is empty if the program is healthy.
	Failing []Check
}

// Check names a condition of health.
type Check string

// checks returns those of all that fail, and a metric that has a series for each.
func checks(name string, all []Check, fails func(Check) bool) (failing []Check, m *Metric) {
	m = gauge(name, "1 if the health check fails.", "check")
	for _, check := range all {
		if m.at(string(check)).Value = oneIf(fails(check)); fails(check) {
			failing = append(failing, check)
		}
	}
	return failing, m
}
