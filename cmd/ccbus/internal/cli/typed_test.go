package cli

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"

	"github.com/ccbus/ccbus/bus"
)

func TestABodyInUTF16WithItsMark(t *testing.T) {
	// The longest body takes twice the limit in UTF-16.
	for _, text := range []string{"café 日本 🚌\r\nnext\r\n", strings.Repeat("x", bus.MaxBody)} {
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			wide, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			if got, err := readBody(strings.NewReader(wide)); err != nil || got != strings.ReplaceAll(text, "\r", "") {
				t.Errorf("%.20q gives %.20q, %v", text, got, err)
			}
		}
	}
}

func TestFlagsAsPeopleTypeThem(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	var (
		cmd        cobra.Command
		file, repo string
		timeout    bus.Duration
	)
	FileFlag(&cmd, &file, "creds", "")
	RepoFlag(&cmd, &repo)
	TimeoutFlag(&cmd, &timeout, "")
	// A shell leaves a ~ after = as it is.
	err := cmd.ParseFlags([]string{"--creds=~/a", "--repo=$HOME", "--timeout=12H"})
	if err != nil || file != filepath.Join(home, "a") || repo != home || time.Duration(timeout) != 12*time.Hour {
		t.Errorf("got %q, %q and %v, %v", file, repo, timeout, err)
	}
}
