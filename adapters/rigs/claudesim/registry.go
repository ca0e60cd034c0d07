package claudesim

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

// Status is what the registry says a session is doing.
type Status string

// The statuses.
const (
	Idle    Status = "idle"
	Busy    Status = "busy"
	Shell   Status = "shell" // no turn, but a background shell will wake it
	Waiting Status = "waiting"
)

// Dialog is what a Waiting session waits for.
type Dialog string

// The dialogs.
const (
	PermissionPrompt Dialog = "permission prompt"
	DialogOpen       Dialog = "dialog open"
)

// Entrypoint is how the client was started.
type Entrypoint string

// The entrypoints.
const (
	Terminal Entrypoint = "cli"
	Headless Entrypoint = "sdk-cli"
)

// PermissionMode says whether the client asks before it runs a tool.
type PermissionMode string

// The permission modes.
const (
	Prompting PermissionMode = "default"
	Bypassing PermissionMode = "bypassPermissions"
)

// Identity tells a process from any other that has had its pid.
type Identity struct {
	PID       int    `json:"pid"`
	ProcStart string `json:"procStart,omitempty"`
	PIDDomain string `json:"pidDomain,omitempty"`
}

// Entry is a registry file. Its times are Unix milliseconds.
type Entry struct {
	Identity
	SessionID       string     `json:"sessionId"`
	Cwd             string     `json:"cwd"`
	StartedAt       int64      `json:"startedAt"`
	Version         string     `json:"version"`
	PeerProtocol    int        `json:"peerProtocol"`
	Kind            string     `json:"kind"`
	Entrypoint      Entrypoint `json:"entrypoint"`
	Socket          string     `json:"messagingSocketPath,omitempty"`
	Name            string     `json:"name"`
	NameSource      string     `json:"nameSource"`
	NameSince       int64      `json:"nameSince"`
	Status          Status     `json:"status,omitempty"`
	WaitingFor      Dialog     `json:"waitingFor,omitempty"`
	UpdatedAt       int64      `json:"updatedAt"`
	StatusUpdatedAt int64      `json:"statusUpdatedAt"`
	// JobID is set for a background session, and ParkedJobID for the terminal that sent it there.
	JobID       string `json:"jobId,omitempty"`
	ParkedJobID string `json:"parkedJobId,omitempty"`
	Spare       bool   `json:"spare,omitempty"`
}

// NewEntry describes an idle terminal session that started at the given time.
// It has a derived name and no socket.
func NewEntry(at time.Time, id Identity, sessionID, cwd string) Entry {
	ms := at.UnixMilli()
	return Entry{
		Identity: id, SessionID: sessionID, Cwd: cwd, StartedAt: ms, Version: Version, PeerProtocol: 1,
		Kind: "interactive", Entrypoint: Terminal,
		Name: filepath.Base(cwd) + "-" + strconv.FormatInt(int64(id.PID), 16), NameSource: "derived", NameSince: ms,
		Status: Idle, UpdatedAt: ms, StatusUpdatedAt: ms,
	}
}

// SetStatus changes the status. waitingFor is empty unless it is Waiting.
func (e *Entry) SetStatus(at time.Time, status Status, waitingFor Dialog) {
	e.Status, e.WaitingFor = status, waitingFor
	e.UpdatedAt, e.StatusUpdatedAt = at.UnixMilli(), at.UnixMilli()
}

// JSON returns the file's content.
func (e Entry) JSON() []byte { return bytes.TrimSpace(encode(e)) }

// ReadEntry reads a registry file. The client rewrites it in place, so an
// error may be gone on the next try.
func ReadEntry(path string) (Entry, error) {
	var e Entry
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	return e, err
}

// EntryPath is where a process registers under a config directory.
func EntryPath(configDir string, pid int) string {
	return filepath.Join(configDir, "sessions", strconv.Itoa(pid)+".json")
}

var nonAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)

// TranscriptPath is where a session that started in cwd keeps its transcript.
func TranscriptPath(configDir, cwd, sessionID string) string {
	return filepath.Join(configDir, "projects", nonAlphanumeric.ReplaceAllString(cwd, "-"), sessionID+".jsonl")
}
