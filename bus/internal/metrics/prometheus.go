package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/ccbus/ccbus/projections"
)

// collector gives the metrics of one reading to a registry.
type collector []*projections.Metric

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, m := range c {
		desc := prometheus.NewDesc(m.Name, m.Help, m.Labels, nil)
		for _, s := range m.Series {
			var metric prometheus.Metric
			var err error
			switch m.Kind {
			case projections.Gauge:
				metric, err = prometheus.NewConstMetric(desc, prometheus.GaugeValue, s.Value, s.Labels...)
			case projections.Counter:
				metric, err = prometheus.NewConstMetric(desc, prometheus.CounterValue, s.Value, s.Labels...)
			case projections.Histogram:
				metric, err = prometheus.NewConstHistogram(desc, s.Count, s.Value, s.Buckets, s.Labels...)
			}
			if err != nil {
				metric = prometheus.NewInvalidMetric(desc, err)
			}
			out <- metric
		}
	}
}

// writeMetrics adds the library's metrics of the process and of Go. It does without package
// promhttp, which would add to the size and the start-up time of every command.
func writeMetrics(w http.ResponseWriter, reading projections.Measurement) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(reading.Metrics))
	families, err := prometheus.Gatherers{registry, prometheus.DefaultGatherer}.Gather()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return // The monitor has hung up.
		}
	}
}
