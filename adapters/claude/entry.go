package claude

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// entry is what a process says of itself in <config>/sessions/<pid>.json. The
// fields with a msgpack key are kept in the cursor, since the file can vanish.
type entry struct {
	PID        int         `json:"pid" msgpack:"p"`
	ProcStart  numeral     `json:"procStart" msgpack:"s,omitempty"`
	PIDDomain  string      `json:"pidDomain" msgpack:"d,omitempty"`
	StartedAt  events.Time `json:"startedAt" msgpack:"at,omitempty"`
	Socket     string      `json:"messagingSocketPath" msgpack:"k,omitempty"`
	Entrypoint string      `json:"entrypoint" msgpack:"e,omitempty"`
	// Path is the entry's file.
	Path   string       `json:"-" msgpack:"f,omitempty"`
	Status track.Status `json:"status" msgpack:"st,omitempty"`
	// ParkedJob is set once the process has sent its session to the background. It then takes no messages.
	ParkedJob jobID `json:"parkedJobId" msgpack:"pj,omitempty"`

	Session     events.SessionID `json:"sessionId" msgpack:"-"`
	HostSession string           `json:"hostSessionId" msgpack:"-"`
	Kind        string           `json:"kind" msgpack:"-"`
	Job         jobID            `json:"jobId" msgpack:"-"`
	Spare       bool             `json:"spare" msgpack:"-"`
	Cwd         string           `json:"cwd" msgpack:"-"`
	Version     string           `json:"version" msgpack:"-"`
	Name        string           `json:"name" msgpack:"-"`
	NameSource  nameSource       `json:"nameSource" msgpack:"-"`
	WaitingFor  string           `json:"waitingFor" msgpack:"-"`
	StatusAt    events.Time      `json:"statusUpdatedAt" msgpack:"-"`

	// stamp is that of the file when it was read. listed is false once the file has gone.
	stamp  tail.Stamp
	listed bool
}

// nameSource says where a session's name comes from. After the first prompt, "auto" replaces "derived" with a summary of that prompt.
type nameSource string

const (
	nameFromPerson nameSource = "user"
	nameFromFolder nameSource = "derived"
)

// numeral is a string that some versions write as a number.
type numeral string

func (n *numeral) UnmarshalJSON(data []byte) error {
	if data[0] >= '0' && data[0] <= '9' {
		*n = numeral(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(n))
}

func (e *entry) process() proc.ID {
	return proc.ID{PID: e.PID, Start: string(e.ProcStart), Domain: e.PIDDomain}
}

// hostsNothing reports whether the entry's session id is only a placeholder, as in a supervisor or a spare process. A
// restarted background process also has one, until it has loaded its session and gives a status.
func (e *entry) hostsNothing() bool {
	loading := e.Job != "" && e.Status == "" && !strings.HasPrefix(string(e.Session), string(e.Job))
	return loading || e.Spare || e.Kind == "spare" || strings.HasPrefix(e.Kind, "daemon")
}

// configDir is the folder of the account that the process runs under.
func (e *entry) configDir() string { return filepath.Dir(filepath.Dir(e.Path)) }

// readJSON decodes a small file, such as a registry entry, and returns its bytes too.
func readJSON[T any](path string, into *T) ([]byte, error) {
	data, err := tail.ReadSmall(path)
	if err != nil {
		return nil, err
	}
	return data, json.Unmarshal(data, into)
}
