package events

// EffectID identifies one run of an effect. A repeat after a crash has the same id.
type EffectID string

// EffectKey names something that an effect needs to itself. No two effects with the same key run at once.
type EffectKey string

// CrashRule says what the next daemon does if a daemon ends between an effect's start and its result.
type CrashRule string

// The rules for after a crash.
const (
	// Repeat marks an effect that is harmless to do twice. It stays due until its result is logged, so the next daemon runs it again.
	Repeat CrashRule = "repeat"
	// LookFirst marks an effect that is unsafe to repeat. The next daemon reads the session's files to learn its result.
	LookFirst CrashRule = "look_first"
)

// EffectStarted is logged before the daemon does anything outside its log.
type EffectStarted struct {
	ID         EffectID  `msgpack:"id" json:"id"`
	Key        EffectKey `msgpack:"k" json:"key"`
	AfterCrash CrashRule `msgpack:"c" json:"afterCrash"`
	// Limit is how long the effect may take.
	Limit Millis `msgpack:"l" json:"limitMs"`
}

func (EffectStarted) kind() Kind { return "effect_started" }

func init() { register(EffectStarted{}) }
