package claude

import (
	"path/filepath"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
)

// DenialsOf implements [track.Lookup]. A subagent has a transcript of its own.
func (o *observation) DenialsOf(agent string) (denials track.Denials) {
	path := filepath.Join(subagentsDir(o.file.path), "agent-"+agent+transcriptSuffix)
	eachRecord(o.Look, path, func(r *record.Record, _ int64) bool {
		denials.Read(r)
		return denials.Tool == ""
	})
	return denials
}
