package track

import "github.com/ccbus/ccbus/adapters/claude/internal/record"

// Setup is how the session's last process was set up, as far as a wake must restore it.
type Setup struct {
	// Folder is where the process works. ShellFolder is where its shell is, which every record gives as its cwd.
	Folder      string `msgpack:"f,omitempty"`
	ShellFolder string `msgpack:"s,omitempty"`
	// Mode is the permission mode. Stamped is the mode in the last permission-mode record.
	Mode    string `msgpack:"m,omitempty"`
	Stamped string `msgpack:"st,omitempty"`
	// Model is the model as it was asked for, which may name a context size too.
	Model string `msgpack:"md,omitempty"`
}

// read applies a record of the conversation.
func (s *Setup) read(r *record.Record) {
	r.PermissionMode.Store(&s.Mode)
	if !r.Cwd.IsText() || r.Cwd.Is(s.ShellFolder) {
		return
	}
	r.Cwd.Store(&s.ShellFolder)
	byTool := r.Type.Is("assistant") || isToolResult(r)
	if !byTool || s.Folder == "" {
		s.Folder = s.ShellFolder
	}
}

// stamp applies a permission-mode record. A headless run repeats the last such record, whatever its own mode is.
func (s *Setup) stamp(mode record.Value, headless bool) {
	if !headless || !mode.Is(s.Stamped) {
		mode.Store(&s.Mode)
	}
	mode.Store(&s.Stamped)
}

// answered applies a record that the model wrote.
func (s *Setup) answered(r *record.Record) {
	if r.RequestedModel.IsText() {
		r.RequestedModel.Store(&s.Model)
	} else {
		r.Message.Model.Store(&s.Model)
	}
}
