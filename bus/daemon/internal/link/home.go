package link

import (
	"os"
	"path/filepath"

	"github.com/ccbus/ccbus/config/paths"
)

// homeFile keeps a membership's Home after a leave. If the hub did not hear of the leave, its last heartbeat
// for the name still has that Home, by which the next join knows the heartbeat for this machine's own.
func homeFile(p paths.Paths) string { return filepath.Join(p.State, "home.id") }

// KeepHome saves the membership's Home for the next join.
func (m *Membership) KeepHome(p paths.Paths) error {
	return paths.WritePrivate(homeFile(p), []byte(m.Home))
}

// Former returns what a leave has kept of this machine's last membership, for Join. It is nil if there was none.
func Former(p paths.Paths) *Membership {
	if home, err := os.ReadFile(homeFile(p)); err == nil && len(home) > 0 {
		return &Membership{Home: string(home)}
	}
	return nil
}
