package claudesim

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// Park records that the conversation goes on in a background session, and returns that
// session's transcript, which continues the same chain. Pass its lines through InBackground.
func (t *Transcript) Park(at time.Time, sessionID string) *Transcript {
	t.add(encode(struct {
		Type      string `json:"type"`
		Timestamp string `json:"timestamp"`
		SessionID string `json:"sessionId"`
		Next      string `json:"continuedInSessionId"`
	}{"continued-in", timestamp(at), t.sessionID, sessionID}))
	next := *t
	next.sessionID, next.lines = sessionID, nil
	return &next
}

// Respawned records a supervisor's new process going on with a turn that was cut in a tool call.
func (t *Transcript) Respawned(at time.Time) {
	t.toolResult(at, "Interrupted.", userRecord{ToolDenialKind: "interrupted", SessionKind: "bg"})
	t.turnStart = at
	t.place.position.TurnIndex++
	t.user(at, encode("Continue from where you left off (simulated)."), userRecord{IsMeta: true, TurnPosition: &t.place.position, SessionKind: "bg"})
}

// InBackground returns the file of a background session: the parked session's conversation
// with its uuids and times, then its own lines. The copied user records carry the id of the background
// session's first prompt, or no id if that session began by finishing the parked turn.
func InBackground(sessionID string, parked, own []byte) []byte {
	var promptID raw
	for _, r := range decodeLines(own) {
		if promptID = r["promptId"]; promptID != nil || string(r["type"]) == `"assistant"` {
			break
		}
	}
	var file []byte
	add := func(r map[string]raw) {
		if r["uuid"] != nil {
			r["sessionId"], r["sessionKind"] = encode(sessionID), encode("bg")
		}
		file = append(file, encode(r)...)
	}
	for _, r := range decodeLines(parked) {
		if delete(r, "promptId"); promptID != nil && string(r["type"]) == `"user"` {
			r["promptId"] = promptID
		}
		if r["uuid"] != nil {
			add(r)
		}
	}
	for _, r := range decodeLines(own) {
		add(r)
	}
	return file
}

func decodeLines(lines []byte) (records []map[string]raw) {
	for line := range bytes.Lines(lines) {
		var r map[string]raw
		if json.Unmarshal(line, &r) == nil {
			records = append(records, r)
		}
	}
	return records
}

// JobID is the id that a supervisor gives a background session.
func JobID(sessionID string) string { return sessionID[:8] }

// WriteSupervisor writes the files of a supervisor that keeps some background sessions.
func WriteSupervisor(configDir string, supervisor Identity, sessionIDs ...string) error {
	type worker struct {
		SessionID string `json:"sessionId"`
		Resume    string `json:"resumeSessionId,omitempty"`
	}
	write := func(content raw, elem ...string) error {
		path := filepath.Join(configDir, filepath.Join(elem...))
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600))
	}
	roster := struct {
		PID     int               `json:"supervisorPid"`
		Workers map[string]worker `json:"workers"`
	}{supervisor.PID, map[string]worker{}}
	var err error
	for _, id := range sessionIDs {
		roster.Workers[JobID(id)] = worker{SessionID: id}
		err = errors.Join(err, write(encode(worker{id, id}), "jobs", JobID(id), "state.json"))
	}
	supervisor.PIDDomain = ""
	return errors.Join(err, write(encode(supervisor), "daemon.lock"), write(encode(roster), "daemon", "roster.json"))
}
