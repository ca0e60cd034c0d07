package bus

import (
	"context"
	"errors"
	"time"

	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

// Status describes the daemon.
type Status struct {
	PID       int     `json:"pid"`
	Version   string  `json:"version"`
	Machine   Machine `json:"machine"`
	StartedAt Time    `json:"startedAt"`
	// Scan is set while sessions wait to be read; the counts below are then partial.
	Scan     *Scan `json:"scan"`
	Sessions int   `json:"sessions"`
	// PendingMessages counts the bus messages that are not final.
	PendingMessages int            `json:"pendingMessages"`
	Store           StoreStatus    `json:"store"`
	Clients         []ClientStatus `json:"clients"`
	// Damage lists the files that have faults or records of unknown types.
	Damage []Damage `json:"damage"`
	// Hub is nil unless the machine has joined one.
	Hub *HubStatus `json:"hub"`
	// PassEnv lists the names in the setting passEnv.
	PassEnv []PassedVariable `json:"passEnv"`
	Config  ConfigStatus     `json:"config"`
	// Alerts lists where alerts go.
	Alerts []AlertTarget `json:"alerts"`
	// Metrics is nil while the setting metrics is off.
	Metrics *MetricsStatus `json:"metrics"`
}

// MetricsStatus says where the daemon's metrics are served, or else why they are not.
type MetricsStatus struct {
	URL     Text `json:"url"`
	Problem Text `json:"problem"`
}

// ConfigStatus says what of config.yaml is not in effect.
type ConfigStatus struct {
	// Path is the file that the daemon follows. It need not exist.
	Path string `json:"path"`
	// Problem says why the file is bad. The daemon keeps its last good settings meanwhile.
	Problem Text `json:"problem"`
	// NeedsRestart lists the changed keys that take effect only at the daemon's next start: machine and port.
	NeedsRestart []string `json:"needsRestart"`
	// Values has each setting by its key, as the daemon's own flags, variables and files give it.
	Values map[string]string `json:"values"`
}

// Damage counts the faults of one of a client's files.
type Damage struct {
	Path string `json:"path"`
	// Broken counts the lines that are no valid record.
	Broken int `json:"brokenLines"`
	// NULs counts the lines that held NUL bytes.
	NULs int `json:"nulLines"`
	// Oversize counts the lines that are over the line limit.
	Oversize int `json:"oversizeLines"`
	// Rewrites counts the times that the file was cut short or replaced.
	Rewrites int `json:"rewrites"`
	// UnknownTypes lists the record types that ccbus has no rule for.
	UnknownTypes []string `json:"unknownTypes,omitempty"`
}

// None reports whether the file has no fault.
func (d Damage) None() bool { return events.Damage(d).None() }

// PassedVariable is a name in the setting passEnv. Its value is never given.
type PassedVariable struct {
	Name string `json:"name"`
	// IsSet is true if the daemon has a value for the variable.
	IsSet bool `json:"isSet"`
	// IsWithheld is true if the variable marks a command as part of a session, so that no client is given it.
	IsWithheld bool `json:"isWithheld"`
}

// StoreStatus describes the log on disk.
type StoreStatus struct {
	Path      string `json:"path"`
	Format    int    `json:"format"`
	Frames    uint64 `json:"frames"`
	Bytes     uint64 `json:"bytes"`
	FreeBytes uint64 `json:"freeBytes"`
	// Problems names the damage that the store has had, and what was lost by it. It lasts through
	// restarts, until a rebuild with DismissDamage.
	Problems []string `json:"problems"`
}

// ClientStatus says where the daemon looks for one client.
type ClientStatus struct {
	Client ClientName `json:"client"`
	// Folders are where the daemon looks, and Found are those that exist.
	Folders []string `json:"folders"`
	Found   []string `json:"found"`
	// TestedVersion is the version of the client that ccbus was tested with.
	TestedVersion string `json:"testedVersion"`
	// Problems names files that were skipped and features that are degraded.
	Problems []string `json:"problems"`
}

var statusVerb = wire.Declare[struct{}, Status]("status", "As the command's JSON")

// Status describes the daemon. It does not wait for a long first scan.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call(ctx, c, statusVerb, struct{}{})
}

var envVerb = wire.Declare[struct{}, Env]("env", "As the command's JSON")

// Env says how another NATS client can connect.
func (c *Client) Env(ctx context.Context) (Env, error) {
	return call(ctx, c, envVerb, struct{}{})
}

var stopVerb = wire.Declare[struct{}, struct{}]("stop", "`{}`")

// Stop ends the daemon, and returns when the daemon has let go of its store. Pending messages stay on
// disk, and any later call starts the daemon again.
func (c *Client) Stop(ctx context.Context) error {
	nc, err := c.conn(ctx)
	if err != nil {
		return err
	}
	if _, err := exchange(ctx, nc, stopVerb.Verb, "", nil); err != nil && !errors.Is(err, errDaemonLost) {
		return err
	}
	for !nc.IsClosed() || c.daemonHoldsLock() {
		if nc.IsClosed() {
			// Another client may have started the next daemon already.
			if next, err := c.dial(ctx); err == nil {
				next.Close()
				return nil
			}
		}
		if err := pause(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// RebuildRequest asks for the views to be derived again from the log.
type RebuildRequest struct {
	// Rescan reads the transcripts again too. Bus messages stay, no generation falls, and nothing is sent again.
	Rescan bool `json:"rescan,omitempty"`
	// DismissDamage says that a person has seen to the store's Problems, which are then no longer reported.
	DismissDamage bool `json:"dismissDamage,omitempty"`
}

var rebuildVerb = wire.Declare[RebuildRequest, Status]("rebuild", "As `status`")

// Rebuild derives every view again, and describes the daemon once that is done.
func (c *Client) Rebuild(ctx context.Context, request RebuildRequest) (Status, error) {
	return call(ctx, c, rebuildVerb, request)
}
