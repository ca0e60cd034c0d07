package paths

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// HomeVariable names the folder that holds both the state and the settings.
const HomeVariable = prefix + "HOME"

const prefix = "CCBUS_"

// ErrInvalid matches, by [errors.Is], every error that is about what the user set.
var ErrInvalid = errors.New("bad setting")

// badVariable is an error in what the user put in the environment.
type badVariable struct{ name, problem string }

func (e badVariable) Error() string { return e.name + ": " + e.problem }

func (badVariable) Is(target error) bool { return target == ErrInvalid }

// Spellings returns, for each of the known CCBUS_* variables that has a value, the name that it is set
// under, which may differ in its underscores and letter case. It refuses a name that is close to that of a
// known variable with no value. Other names pass: ccbus sets some for its children, and users have their own.
func Spellings(known ...string) (map[string]string, error) {
	spellings := map[string]string{}
	var others []string
	var problems error
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if value == "" || !strings.HasPrefix(name, prefix) {
			continue
		}
		i := slices.IndexFunc(known, func(k string) bool { return letters(k) == letters(name) })
		if i < 0 {
			others = append(others, name)
		} else if first := spellings[known[i]]; first == "" {
			spellings[known[i]] = name
		} else if os.Getenv(first) != value {
			problems = errors.Join(problems, badVariable{name, first + " is set too; keep one"})
		}
	}
	for _, name := range others {
		meant := slices.MaxFunc(known, func(a, b string) int { return likeness(a, name) - likeness(b, name) })
		if likeness(meant, name) > 50 && spellings[meant] == "" {
			problems = errors.Join(problems, badVariable{name, fmt.Sprintf("ccbus has no such variable; did you mean %s?", meant)})
		}
	}
	return spellings, problems
}

func letters(name string) string {
	return strings.ToUpper(strings.ReplaceAll(strings.TrimPrefix(name, prefix), "_", ""))
}

// likeness is the percentage of the longer name that two names share at their start and their end.
// The same letters in another order count as all of it.
func likeness(name, other string) int {
	a, b := []byte(letters(name)), []byte(letters(other))
	shorter, start, end := min(len(a), len(b)), 0, 0
	for start < shorter && a[start] == b[start] {
		start++
	}
	for start+end < shorter && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	slices.Sort(a)
	if slices.Sort(b); slices.Equal(a, b) {
		return 100
	}
	return 100 * (start + end) / max(len(a), len(b))
}
