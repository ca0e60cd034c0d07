package driver

import (
	"slices"

	"github.com/ccbus/ccbus/events"
)

// Whereabouts is what one visit shows of the config folder that a session is in.
type Whereabouts struct {
	// Host is the folder of the session's present or last process and its start, if the visit knows of one.
	Host        events.Stay
	HostHasLeft bool
	// Dirs are the folders that have the transcript, as a copy or through a link.
	Dirs []string
	// Ending returns the time of the last record in a folder's transcript.
	Ending func(dir string) events.Time
	// Unwatched means that the transcript has grown since the last visit, which knew of no process.
	Unwatched bool
}

// Stay returns where the session is, given where it was. That is the folder of its process, or else the
// folder whose transcript goes furthest. Of several that go as far, only a process can show the one.
func (w Whereabouts) Stay(was events.Stay) events.Stay {
	if w.HostHasLeft && len(w.Dirs) > 0 {
		if furthest, _ := w.furthest(); !slices.Contains(furthest, w.Host.Dir) {
			w.Host = events.Stay{}
		}
	}
	switch elsewhere := slices.ContainsFunc(w.Dirs, func(dir string) bool { return dir != w.Host.Dir }); {
	case w.Host.Dir != "" && w.Host.Dir == was.Dir, w.Host.Dir == "" && len(w.Dirs) == 0:
		return was
	case w.Host.Dir != "" && (elsewhere || was.Dir != ""):
		return w.Host
	case w.Host.Dir != "":
		return events.Stay{Dir: w.Host.Dir}
	}
	switch furthest, others := w.furthest(); {
	case slices.Contains(furthest, was.Dir) && (len(furthest) == 1 || !w.Unwatched):
		return was
	case len(furthest) > 1:
		return events.Stay{}
	case others == 0:
		return events.Stay{Dir: furthest[0]}
	default:
		return events.Stay{Dir: furthest[0], Since: others + 1}
	}
}

// furthest returns the folders whose transcript has the latest record, and the latest record of all others.
func (w Whereabouts) furthest() (dirs []string, others events.Time) {
	all := slices.Compact(slices.Sorted(slices.Values(w.Dirs)))
	if len(all) == 1 {
		return all, 0
	}
	var latest events.Time
	for _, dir := range all {
		switch end := w.Ending(dir); {
		case end > latest:
			dirs, latest, others = []string{dir}, end, latest
		case end == latest:
			dirs = append(dirs, dir)
		default:
			others = max(others, end)
		}
	}
	return dirs, others
}
