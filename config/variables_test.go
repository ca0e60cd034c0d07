package config

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/config/paths"
)

func loadPassEnv(t *testing.T, value string) ([]string, error) {
	t.Helper()
	t.Setenv("CCBUS_PASS_ENV", "")
	p := paths.Under(t.TempDir())
	if err := os.WriteFile(p.ConfigFile(), []byte("passEnv: "+value+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := schema.Load(p, nil)
	return c.PassEnv, err
}

func TestPassEnvTakesNamesHoweverTheyAreListed(t *testing.T) {
	for _, value := range []string{"[A_KEY, b_2]", "\n  - A_KEY\n  - b_2\n  - A_KEY", "A_KEY, b_2", "A_KEY b_2", "A_KEY:b_2"} {
		if got, err := loadPassEnv(t, value); err != nil || !slices.Equal(got, []string{"A_KEY", "b_2"}) {
			t.Errorf("%q gives %q, %v", value, got, err)
		}
	}
}

func TestPassEnvSaysWhatIsNoNameAndRepeatsNoValue(t *testing.T) {
	for value, want := range map[string]string{
		"[A_KEY=sk-secret]":      "A_KEY is given a value",
		"\n  A_KEY: sk-secret":   "with no values",
		"\n  - A_KEY: sk-secret": "with no values",
		"[A_KEY, sk-secret]":     "item 2 is not the name",
		"$A_KEY":                 "write A_KEY",
		"[AWS_*]":                "is a pattern",
	} {
		_, err := loadPassEnv(t, value)
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "config.yaml:1") || strings.Contains(err.Error(), "sk-secret") {
			t.Errorf("%q gives %v, want %q", value, err, want)
		}
	}
}
