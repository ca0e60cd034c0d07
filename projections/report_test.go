package projections_test

import (
	"cmp"
	"errors"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

// printReport prints each line of the report, and the folders that git is to be asked about.
func (s *scenario) printReport(w words) {
	r, folders := s.state.Report(bus.ReportRequest{Since: s.span(w, "since")}, projections.Fleet{}, s.now)
	for i, list := range [][]bus.ReportItem{r.NeedsPerson, r.Failed, r.Pending, r.Done} {
		for _, item := range list {
			s.printf("%s: %s %s%s %s%s%s => %s", []string{"needs a person", "failed", "pending", "done"}[i], item.Kind, cmp.Or(string(item.TaskName), string(item.SessionID)),
				word(item.MessageID != "", "%s", s.short(item.MessageID)), item.State, word(item.Reason != "", "(%s)", item.Reason),
				word(item.Attention != "", "attention=%s", item.Attention), item.Next)
		}
	}
	s.printf("older unanswered: %d; folders: %d", r.OlderUnanswered, len(folders))
}

func TestAFolderOfWhichGitCannotSayHasNoCounts(t *testing.T) {
	var folders []bus.Folder
	for _, dir := range []string{"/deleted", "/plain", "/safe", "/it's $(here)", "/unpushed"} {
		folders = append(folders, bus.Folder{Cwd: dir, Sessions: []bus.SessionID{"s"}})
	}
	list := projections.AtRisk(folders, []projections.Checkout{
		{Failure: errors.New("gone")}, {}, {Unpushed: new(0), Dirty: new(0)}, {Unpushed: new(0), Dirty: new(1)}, {Unpushed: new(2), Dirty: new(0)},
	})
	want := []string{`git -C '/it'\''s $(here)' status`, "git -C /unpushed log HEAD --not --remotes", "ccbus show s", "ccbus show s"}
	if len(list) != len(want) {
		t.Fatalf("got %+v", list)
	}
	for i, f := range list {
		if known := i < 2; f.Next != want[i] || (f.DirtyFiles != nil) != known || (f.UnpushedCommits != nil) != known || (f.Detail == "") != known {
			t.Errorf("%d: got %+v, want %s", i, f, want[i])
		}
	}
}
