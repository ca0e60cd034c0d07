package codex

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
)

// Codex records a denial only as the text that it gives the model in place of the tool's output.
var (
	// unapproved matches the text for a call that needed an approval which nobody gave.
	unapproved = regexp.MustCompile(`(?m)(?:^|Rejected\(\\?")(?:approval request failed|approval required by policy|approval policy is .*; reject` +
		`|patch rejected: .*approval settings|MCP tool call (?:requires approval|cancelled: interactive approval)` +
		`|Automatic approval review failed|This action was rejected due to unacceptable risk)`)
	// commandOutput matches the heading of a command that ran, whose own output may say anything.
	commandOutput = regexp.MustCompile(`^(?:Chunk ID|Exit code): `)
)

// longestDenial is the size beyond which a record is taken for a tool's own output without a look at it.
const longestDenial = 8 << 10

// noteDenial applies a tool call or its output to a task that `codex exec` runs, where nobody can approve a call.
func (k *task) noteDenial(r record) {
	switch {
	case !k.Headless || k.Denied != "":
	case r.kind == kindToolCall:
		k.OpenCalls.Add(r.field("call_id"), r.field("name"))
	default:
		if tool := k.OpenCalls.Take(r.field("call_id")); len(r.text) <= longestDenial && isDenial(r.text) {
			k.Denied, k.OpenCalls = tool, nil
		}
	}
}

// field returns the first value of a key in a record that has not been decoded. It must be a string with no escapes.
func (r record) field(key string) string {
	_, rest, _ := bytes.Cut(r.text, []byte(`"`+key+`":"`))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(value)
}

// isDenial reads a tool's output, which is a text or a list of texts.
func isDenial(line []byte) bool {
	var plain struct {
		Payload struct {
			Output string `json:"output"`
		} `json:"payload"`
	}
	if json.Unmarshal(line, &plain, lenient) == nil {
		return !commandOutput.MatchString(plain.Payload.Output) && unapproved.MatchString(plain.Payload.Output)
	}
	var listed struct {
		Payload struct {
			Output []content `json:"output"`
		} `json:"payload"`
	}
	return json.Unmarshal(line, &listed, lenient) == nil &&
		slices.ContainsFunc(listed.Payload.Output, func(part content) bool { return unapproved.MatchString(part.Text) })
}
