package alert

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

// cannotBeInterrupted reports whether a URL's service makes connections that only the end of its process can close.
func cannotBeInterrupted(url config.AlertURL) bool {
	return slices.Contains([]string{"smtp", "mqtt", "mqtts", "matrix"}, url.Scheme())
}

// posting is what [Post] reads. Its URL is whole, which a [config.AlertURL] would not be in JSON.
type posting struct {
	URL   string
	Alert bus.Alert
}

// causeMark comes before the cause of a failure, in the error of [Post].
const causeMark = "it did not arrive: "

// Post sends an alert for a [Sender] in another process, which writes to input and reads the error from stderr.
func Post(ctx context.Context, input io.Reader) error {
	var p posting
	if err := json.NewDecoder(input).Decode(&p); err != nil {
		return err
	}
	if failure := sendToURL(ctx, config.AlertURL(p.URL), p.Alert); failure != nil {
		return &Failure{Cause: causeMark + failure.Cause}
	}
	return nil
}

func (s Sender) postApart(ctx context.Context, url config.AlertURL, alert bus.Alert) *Failure {
	data, _ := json.Marshal(posting{string(url), alert}) // A view always encodes.
	failure := s.run(ctx, s.Post, s.Env.ForClient(nil, s.Marks), string(data))
	if failure == nil {
		return nil
	}
	if _, cause, found := strings.Cut(failure.Output, causeMark); found {
		return &Failure{Cause: cause}
	}
	return &Failure{Cause: "ccbus could not be run to send it: " + failure.Cause}
}
