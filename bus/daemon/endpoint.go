package daemon

import (
	"encoding/json"
	"net/url"
	"os"
	"strconv"

	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config/paths"
)

// endpoint is the file in which a daemon says how it is reached.
type endpoint struct {
	bus.Env
	Version string `json:"version"`
	// IdentityVariables tell package bus which of its process's variables to send with a request.
	IdentityVariables []string `json:"identityVariables"`
}

// announce tells clients how the daemon is reached.
func (h *home) announce(env bus.Env, version string) error {
	data, err := json.Marshal(endpoint{env, version, catalog.IdentityVariables()})
	if err != nil {
		return err
	}
	key, err := os.ReadFile(h.paths.UserKey())
	if err != nil {
		return err
	}
	return h.keep(key, append(data, '\n'))
}

// retireEndpoint removes the last daemon's file, since clients trust that while the
// lock is held, and returns its port, or zero.
func retireEndpoint(p paths.Paths) int {
	var last endpoint
	data, _ := os.ReadFile(p.Endpoint())
	_ = os.Remove(p.Endpoint())
	_ = json.Unmarshal(data, &last)
	address, err := url.Parse(last.NatsURL)
	if err != nil {
		return 0
	}
	port, _ := strconv.Atoi(address.Port())
	return port
}
