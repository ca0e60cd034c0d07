package mcpserver

import (
	"context"

	"github.com/ccbus/ccbus/bus"
)

type reportArgs struct {
	Since bus.Duration `json:"since,omitempty" jsonschema:"How far back to look, such as 12h. Default: 1d"`
}

func (s *server) addReportTool() {
	add(s, tool{"get_report", "Get the report", reads,
		"Says what needs a person, what failed, what is pending and what is done, which folders have work that is not pushed or committed, and what each account has used.",
	}, func(ctx context.Context, c *bus.Client, in reportArgs) (bus.Report, error) {
		return c.Report(ctx, bus.ReportRequest{Since: in.Since})
	})
}
