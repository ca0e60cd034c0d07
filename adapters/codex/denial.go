package codex

import (
	"bytes"
	"regexp"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
)

// Codex records a denial only as the text that it gives the model in place of the tool's output.
var (
	// unapproved matches the text for a call that needed an approval which nobody gave.
	unapproved = regexp.MustCompile(`(?m)(?:^|Rejected\(\\?")(?:approval request failed|approval required by policy|approval policy is .*; reject` +
		`|patch rejected: .*approval settings|MCP tool call (?:requires approval|cancelled: interactive approval)` +
		`|Automatic approval review failed|This action was rejected due to unacceptable risk)`)
	// unasked matches those of the texts that no rule of the user's gave: somebody was to be asked, and could not be.
	unasked = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(couldNotAsk) })
	// declined also matches what Codex writes alike for a person's no and for [nobodyToAsk].
	declined = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(couldNotAsk + `|^user rejected MCP tool call|^\{"permissions":\{"network":null,"file_system":null\}`)
	})
	// commandOutput matches the heading of a command that ran, whose own output may say anything.
	commandOutput = regexp.MustCompile(`^(?:Chunk ID|Exit code): `)
)

const couldNotAsk = `(?m)(?:^|Rejected\(\\?")(?:approval request failed|MCP tool call (?:requires approval|cancelled: interactive approval))`

// nobodyToAsk is what a worker without a terminal answers to each request of its server.
const nobodyToAsk = "nobody can answer in a worker without a terminal"

// longestDenial is the size beyond which a record is taken for a tool's own output without a look at it.
const longestDenial = 8 << 10

// noteDenial applies a tool call or its output to a task in which there may be nobody to approve a call.
func (t *tracker) noteDenial(k *task, r record) {
	var denial *regexp.Regexp
	switch {
	case k.Headless:
		denial = unapproved
	case t.Profile.Entrypoint == headlessWorker:
		denial = declined()
	case t.Profile.Entrypoint == terminalWorker:
		denial = unasked()
	}
	switch {
	case denial == nil || k.Denied != "":
	case r.kind == kindToolCall:
		k.OpenCalls.Add(r.field("call_id"), r.field("name"))
	default:
		if tool := k.OpenCalls.Take(r.field("call_id")); len(r.text) <= longestDenial && isDenial(r.text, denial) {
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
func isDenial(line []byte, denial *regexp.Regexp) bool {
	var plain struct {
		Payload struct {
			Output string `json:"output"`
		} `json:"payload"`
	}
	if json.Unmarshal(line, &plain, lenient) == nil {
		return !commandOutput.MatchString(plain.Payload.Output) && denial.MatchString(plain.Payload.Output)
	}
	var listed struct {
		Payload struct {
			Output []content `json:"output"`
		} `json:"payload"`
	}
	return json.Unmarshal(line, &listed, lenient) == nil &&
		slices.ContainsFunc(listed.Payload.Output, func(part content) bool { return denial.MatchString(part.Text) })
}
