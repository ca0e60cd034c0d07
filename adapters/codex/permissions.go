package codex

import (
	"fmt"

	"github.com/go-json-experiment/json"
)

// sandboxMode is how far a thread's commands are confined.
type sandboxMode string

const (
	readOnly       sandboxMode = "read-only"
	workspaceWrite sandboxMode = "workspace-write"
	fullAccess     sandboxMode = "danger-full-access"
	// externalSandbox means that Codex confines nothing, and relies on what it runs in.
	externalSandbox sandboxMode = "external-sandbox"
)

// permissions are what a turn's commands may do without asking.
type permissions struct {
	Mode          sandboxMode `json:"type" msgpack:"m,omitempty"`
	WritableRoots []string    `json:"writable_roots" msgpack:"w,omitempty"`
	Network       bool        `json:"network_access" msgpack:"n,omitempty"`
	NoTmpdir      bool        `json:"exclude_tmpdir_env_var" msgpack:"td,omitempty"`
	NoSlashTmp    bool        `json:"exclude_slash_tmp" msgpack:"st,omitempty"`
	// Profile names the permission profile, if the rest only approximates one.
	Profile string `json:"-" msgpack:"p,omitempty"`
}

// permissions reads those of a turn_context record. A shape that is not known gives none.
func (p *payload) permissions() (granted permissions) {
	var profile struct {
		ID string `json:"id"`
	}
	if json.Unmarshal(p.Sandbox, &granted, lenient) != nil {
		return permissions{}
	}
	if json.Unmarshal(p.PermissionProfile, &profile, lenient) == nil {
		granted.Profile = profile.ID
	}
	return granted
}

// args are the arguments with which `codex exec` grants the same permissions, whatever config.toml says. A thread that
// had no sandbox gets one, and must ask for more. Codex itself restores the approval policy of any other.
func (p permissions) args() []string {
	switch {
	case p.Mode == fullAccess, p.Mode == externalSandbox:
		return []string{"-s", string(workspaceWrite), "-c", `approval_policy="on-request"`}
	case p.Profile != "" && p.Profile[0] != ':': // The names of Codex's own profiles begin with a colon.
		return []string{"-c", "default_permissions=" + asTOML(p.Profile)}
	case p.Mode == workspaceWrite:
		return []string{"-s", string(workspaceWrite), "-c", fmt.Sprintf(
			"sandbox_workspace_write={writable_roots=%s,network_access=%t,exclude_tmpdir_env_var=%t,exclude_slash_tmp=%t}",
			asTOML(p.WritableRoots), p.Network, p.NoTmpdir, p.NoSlashTmp)}
	}
	return []string{"-s", string(readOnly)}
}

// asTOML writes a value as JSON, which for these types is TOML too.
func asTOML[T string | []string](value T) string {
	text, _ := json.Marshal(value, lenient) // It cannot fail for these types.
	return string(text)
}
