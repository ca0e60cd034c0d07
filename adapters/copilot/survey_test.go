package copilot_test

import (
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/copilot"
	"github.com/ccbus/ccbus/adapters/rigs/copilotsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/tail"
)

func TestASurveySeesWhatIsWrittenWhileASessionIsFirstRead(t *testing.T) {
	box := livetest.Sandbox(t)
	s := copilotsim.Start(t, box)
	a := copilot.New(adapters.Options{Dirs: []string{box.Path(".copilot")}})
	a.Open(livetest.DeafHost{})
	defer a.Close()
	a.Survey(adapters.Live, new(tail.Look))
	s.Type("work")
	if found := a.Survey(adapters.Live, new(tail.Look)); len(found) != 1 || !found[0].Live {
		t.Errorf("it found %+v", found)
	}
}
