package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// version is set by a release build: -ldflags "-X main.version=v1.2.3".
var version string

// buildVersion is the stamped version, else the one that Go derived from git.
func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() build {
	return build{buildVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func newVersionCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print this binary's version",
		Example: "  ccbus version",
		Args:    takes(),
		RunE: func(*cobra.Command, []string) error {
			b := thisBuild()
			return a.print(b, func(out *display.Screen) {
				out.Printf("ccbus %s (%s, %s)\n", b.Version, b.Go, b.Platform)
			})
		},
	}
}
