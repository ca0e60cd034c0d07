// Package setup changes a client's settings files: it works out a plan that can
// be shown before it is applied. Each client's package says what to change.
//
// It is not a stable API.
package setup

import (
	"fmt"
	"slices"
	"strings"
)

// Client is what `ccbus setup NAME` does for one client.
type Client struct {
	// Summary and Help are the command's short and long help. Help may be empty.
	Summary, Help string
	Edits         func(Request) []Edit
	// Notes tell the user what is left to do, such as restarting open sessions.
	Notes, RemovalNotes []string
	// Choice and Tap may be nil.
	Choice *Choice
	Tap    *Tap
}

// Tap is the way to a client's quota through its status line. Setup adds it only for its flag, and any removal takes it out.
type Tap struct {
	Flag, Usage string
	// Edit is the one of the client's edits that is about the tap. A removal with the flag makes no other.
	Edit func(Request) Edit
	// Take notes the quota in the status line's input, for the daemon of a state folder.
	Take func(input []byte, stateDir string) error
	// HiddenBy names the setting that keeps a process from running its account's tap, or returns "".
	HiddenBy func(dir, cwd string, pid int) string
}

// Choice is a part of a setup that is made, or removed, only if the user asks for it:
// by a flag, or by answering a question. --yes alone does not choose it.
type Choice struct {
	Flag, Usage string
	// Explanation says what the choice gives and costs. Question follows it on a terminal.
	Explanation, Question string
	// Remains says what still holds after a removal without the flag.
	Remains string
	Edits   func(Request) []Edit
}

// Request is what the user asked of one client.
type Request struct {
	// Dir is the config folder of one account.
	Dir string
	// Program is the full path of ccbus.
	Program string
	// Env holds the variables that Program needs to find the user's daemon. It is
	// empty unless the user has moved ccbus's folders.
	Env map[string]string
	// Needs names the further variables that a daemon should have if Program starts one.
	Needs []string
	// Tap asks for the client's [Tap] too.
	Tap bool
	// Remove takes out what setup put in.
	Remove bool
}

// The variables that move ccbus's folders. HomeVariable outranks the others.
const (
	HomeVariable   = "CCBUS_HOME"
	StateVariable  = "XDG_STATE_HOME"
	ConfigVariable = "XDG_CONFIG_HOME"
)

// FolderVariables lists those variables. In ccbus's own entries, setup sets them and takes them out.
var FolderVariables = []string{HomeVariable, ConfigVariable, StateVariable}

// Either returns the text for an installation or the text for a removal, as r asks.
func (r Request) Either(installing, removing string) string {
	if r.Remove {
		return removing
	}
	return installing
}

// Edit brings one file to a wanted state. Several edits may have the same Path.
type Edit struct {
	Path string
	// Why says what the edit is for, in a sentence.
	Why string
	// Rewrite brings a draft to the wanted text. It is called more than once, so it
	// must change nothing in a text that is already as wanted.
	Rewrite func(*Draft) error
	// Own says that the file and its folder are ccbus's own. They are removed once the text is empty.
	Own bool
	// KeepFolder says that the folder of an Own file stays, since it has other uses.
	KeepFolder bool
	// UTF16 says that the client also reads the file as Windows PowerShell saves it.
	UTF16 bool
}

// Draft is a file's next text, and what the edits have to say about it.
type Draft struct {
	// Text has LF line ends and no byte-order mark. It is empty if there is no file.
	Text string

	diff, notes []string
	uses        []Use
}

// OwnFile is the Edit of a file that is ccbus's as a whole. The empty text removes it.
func OwnFile(path, why, text string) Edit {
	return Edit{Path: path, Why: why, Own: true, Rewrite: func(d *Draft) error {
		had, removed := slices.Collect(strings.Lines(d.Text)), 0
		wanted := slices.Collect(strings.Lines(text))
		// The old lines are only counted, since someone may have edited them.
		for _, line := range had {
			if !slices.Contains(wanted, line) {
				removed++
			}
		}
		if removed > 0 {
			d.diff = append(d.diff, fmt.Sprintf("- (%d of its lines)", removed))
		}
		for _, line := range wanted {
			if !slices.Contains(had, line) {
				d.diff = append(d.diff, "+"+strings.TrimSuffix(line, "\n"))
			}
		}
		d.Text = text
		return nil
	}}
}
