package metrics_test

import (
	"testing"

	"github.com/ccbus/ccbus/bus/internal/metrics"
)

func TestAnAddressWithoutAHostIsLoopback(t *testing.T) {
	for text, want := range map[string]string{
		"9464": "127.0.0.1:9464", ":9464": "127.0.0.1:9464", "LocalHost:1": "127.0.0.1:1", "0.0.0.0:9464": "0.0.0.0:9464", "[::1]:0": "[::1]:0",
		"true": "", "65536": "", "-1": "", "127.0.0.1": "", "127.0.0.1:": "", "desk:9464": "", "http://127.0.0.1:9464": "", ":http": "",
	} {
		if got, err := metrics.ParseAddress(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q gives %s, %v", text, got, err)
		}
	}
}
