package events

// TaskID identifies a task. A task that is removed and added again has another.
type TaskID string

// MarshalJSON writes an absent id as null.
func (id TaskID) MarshalJSON() ([]byte, error) { return NullIfEmpty(id) }

// Commit is the full name of a git commit.
type Commit string

// MarshalJSON writes an absent commit as null.
func (c Commit) MarshalJSON() ([]byte, error) { return NullIfEmpty(c) }

// RunID names one start of a worker or of a task's command. No run starts twice. It is safe as a file's name.
type RunID string

// RemoteURL is the URL of a git remote, without credentials.
type RemoteURL string

// AgentName names an agent profile.
type AgentName string

// Agent is the part of an agent profile that the rules go by. Its arguments and variables never enter the log.
type Agent struct {
	Profile AgentName `msgpack:"p" json:"name"`
	Account Account   `msgpack:"a" json:"account"`
	// Max is how many of its workers may run at once.
	Max int `msgpack:"m" json:"max"`
}

// TaskTerms are what was asked of a task, with the defaults filled in. The fields are those of bus.TaskSpec.
type TaskTerms struct {
	// Repo is the repository's main folder. For a task from another machine, it and Push are empty until the repository has been found by its URL.
	Repo string `msgpack:"r" json:"repo"`
	// URL is that of the remote Push, without credentials.
	URL   RemoteURL `msgpack:"u,omitempty" json:"remoteUrl,omitempty"`
	Base  string    `msgpack:"b" json:"base"`
	After []TaskID  `msgpack:"af,omitempty" json:"after,omitempty"`
	// Agents is empty for the profiles of the first profile's client.
	Agents []AgentName `msgpack:"ag,omitempty" json:"agents,omitempty"`
	// On is kept only by the machine on which the task was added.
	On []Machine `msgpack:"on,omitempty" json:"on,omitempty"`

	Setup string `msgpack:"s,omitempty" json:"setup,omitempty"`
	Check string `msgpack:"c,omitempty" json:"check,omitempty"`
	Then  string `msgpack:"t,omitempty" json:"then,omitempty"`
	Merge bool   `msgpack:"m,omitempty" json:"merge,omitempty"`
	Push  string `msgpack:"p,omitempty" json:"push,omitempty"`

	Rounds       int    `msgpack:"ro,omitempty" json:"rounds"`
	Patience     Millis `msgpack:"pa,omitempty" json:"patienceMs"`
	CheckTimeout Millis `msgpack:"ct,omitempty" json:"checkTimeoutMs"`
	MaxTime      Millis `msgpack:"mt,omitempty" json:"maxTimeMs"`
	MaxTokens    int64  `msgpack:"mk,omitempty" json:"maxTokens,omitempty"`
	AllowEmpty   bool   `msgpack:"e,omitempty" json:"allowEmpty,omitempty"`
}

// TaskState says how far a task has come. Package bus names the states.
type TaskState string

// Final reports whether only a retry can change the state.
func (s TaskState) Final() bool { return s == "done" || s == "failed" || s == "cancelled" }

// TaskReason says why a task has failed. Package bus names the reasons.
type TaskReason string

// MarshalJSON writes the absence of a reason as null.
func (r TaskReason) MarshalJSON() ([]byte, error) { return NullIfEmpty(r) }

// MaxOutput is how many bytes are kept of the end of a command's output.
const MaxOutput = 16 << 10

// RunEnd says how a run has ended.
type RunEnd string

// The ends of a run.
const (
	// RunSucceeded means an exit with status 0, and RunFailed any other exit, or a signal that ccbus did not send.
	RunSucceeded RunEnd = "succeeded"
	RunFailed    RunEnd = "failed"
	RunTimedOut  RunEnd = "timed_out"
	// RunStopped means that ccbus has ended it, or has kept it from starting.
	RunStopped RunEnd = "stopped"
	// RunCut means that its supervisor ended without a word, as in a reboot, so its effect is unknown.
	RunCut RunEnd = "cut"
	// RunNotStarted means that nothing ran, and that another try would fare no better.
	RunNotStarted RunEnd = "not_started"
)
