package claude

import "testing"

func TestANameOutlastsWhatAResumeDoesToIt(t *testing.T) {
	r := newRig(t)
	r.write(r.turn("one"))
	for _, step := range []struct {
		name, source, want string
		private            bool
	}{
		{"p-30", "derived", "p-30", false},
		{"p-e1", "derived", "p-30", false},
		{"fix the tests", "auto", "fix the tests", true},
		{"p-7a", "derived", "fix the tests", true},
		{"worker", "user", "worker", false},
		{"worker", "", "worker", false},
		{"lead", "user", "lead", false},
	} {
		_, kill := r.process(fields{"name": step.name, "nameSource": step.source})
		if view := r.look(0); string(view.Name) != step.want || view.HasPrivateName != step.private {
			t.Errorf("%+v gives %q; private: %t", step, view.Name, view.HasPrivateName)
		}
		kill()
	}
}
