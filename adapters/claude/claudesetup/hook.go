package claudesetup

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/ccbus/ccbus/events"
)

// Prompt is what the client asks the hook about.
type Prompt struct {
	Session events.SessionID `json:"session_id"`
	Text    string           `json:"prompt"`
}

// ReadPrompt reads the hook's standard input.
func ReadPrompt(r io.Reader) (Prompt, error) {
	var p Prompt
	if err := json.NewDecoder(r).Decode(&p); err != nil {
		return p, err
	}
	if p.Session == "" {
		return p, errors.New("the hook's input names no session")
	}
	return p, nil
}

// Refuse writes the answer that stops the prompt, and shows reason to the user.
// To admit a prompt the hook writes nothing: any other output reaches the model.
func Refuse(w io.Writer, reason string) error {
	return json.NewEncoder(w).Encode(struct {
		Decision string `json:"decision"`
		Reason   string `json:"reason"`
	}{"block", reason})
}
