// Package record reads the lines of a Claude Code transcript. Most of their bytes
// are tool output that nobody needs, so it finds where the fields of interest
// are, in one pass with no allocation, and decodes each only when asked.
package record

import (
	"iter"
	"regexp"
	"strings"
)

// Record is one JSON object of a transcript. Its values are valid for as long as its line is. It has a field for
// each key that is needed often, and [Record.Get] finds the others.
type Record struct {
	Type, Subtype            Value
	UUID, Parent, PromptID   Value
	SessionID, Timestamp     Value
	Sidechain, ForkedFrom    Value
	Cwd, Branch              Value
	Version, Entrypoint      Value
	Effort, PermissionMode   Value
	Meta, Summary, Companion Value
	Origin, TurnOrigin       Value
	TurnPosition, StopsTurn  Value
	LogicalParent            Value
	Aborted, APIError        Value // of an assistant record
	RequestedModel           Value // of an assistant record
	RequestID                Value // of an assistant record
	Operation, Content       Value // of a queue operation; Content also of a system record
	StoppedTask              Value // of a queue operation
	PendingAgents            Value // of turn_duration
	Denial                   Value // of a tool's result
	AttachmentType           Value // of context that the client added to a turn
	Title, ContinuedIn       Value // of bookkeeping

	Message Message
	Result  Result

	whole Value
}

// Get returns the value of a key, by reading the whole record again. A record that was cut short has none.
func (r *Record) Get(key string) Value { return r.whole.Get(key) }

// Message is what a user or assistant record says.
type Message struct {
	ID, Model, StopReason Value
	Usage                 Usage
	// Blocks holds plain string content as one text block.
	Blocks []Block
}

// Block is one part of a message.
type Block struct {
	Type, Text      Value
	ID, Name, Input Value // of a tool call
	CallID, Content Value // of a tool's result
}

// Result holds the keys of toolUseResult, the client's own account of what a tool did, that show background work.
type Result struct{ TaskID, Async, Status Value }

// Parse replaces r with the first record of a line, and reports whether that is a whole JSON object.
func (r *Record) Parse(line []byte) bool { return r.parse(line) > 0 }

// parse is Parse, but returns the length of the record, or zero.
func (r *Record) parse(line []byte) int {
	*r = Record{Message: Message{Blocks: r.Message.Blocks[:0]}}
	s := scanner{data: line}
	if s.peek() != '{' {
		return 0
	}
	s.object(func(key []byte) {
		switch string(key) {
		case "message":
			r.Message.scan(&s)
		case "attachment":
			r.AttachmentType = s.get("type")
		case "toolUseResult":
			r.Result.scan(&s)
		default:
			s.into(r.field(key))
		}
	})
	if next := s.peek(); s.broken || s.pos < len(line) && next != '{' {
		return 0
	}
	r.whole = line[:s.pos]
	return s.pos
}

// Prose returns the message's text blocks, a line each.
func (m *Message) Prose() string { return prose(m.Blocks) }

// Parts names the blocks that are not text, as in "[image]".
func (m *Message) Parts() string {
	var names []string
	for i := range m.Blocks {
		if kind := m.Blocks[i].Type; !kind.Is("text") {
			names = append(names, "["+kind.Text()+"]")
		}
	}
	return strings.Join(names, " ")
}

func prose(blocks []Block) string {
	var texts []string
	for i := range blocks {
		if blocks[i].Type.Is("text") {
			texts = append(texts, blocks[i].Text.Text())
		}
	}
	return strings.Join(texts, "\n")
}

func (s *scanner) into(field *Value) {
	if value := s.value(); field != nil {
		*field = value
	}
}

func (r *Record) field(key []byte) *Value {
	switch string(key) {
	case "type":
		return &r.Type
	case "subtype":
		return &r.Subtype
	case "uuid":
		return &r.UUID
	case "parentUuid":
		return &r.Parent
	case "promptId":
		return &r.PromptID
	case "sessionId":
		return &r.SessionID
	case "timestamp":
		return &r.Timestamp
	case "isSidechain":
		return &r.Sidechain
	case "forkedFrom":
		return &r.ForkedFrom
	case "continuedInSessionId":
		return &r.ContinuedIn
	case "cwd":
		return &r.Cwd
	case "gitBranch":
		return &r.Branch
	case "version":
		return &r.Version
	case "entrypoint":
		return &r.Entrypoint
	case "effort":
		return &r.Effort
	case "permissionMode":
		return &r.PermissionMode
	case "isMeta":
		return &r.Meta
	case "isCompactSummary":
		return &r.Summary
	case "origin":
		return &r.Origin
	case "turnOrigin":
		return &r.TurnOrigin
	case "turnPosition":
		return &r.TurnPosition
	case "operation":
		return &r.Operation
	case "content":
		return &r.Content
	case "logicalParentUuid":
		return &r.LogicalParent
	case "promptStopEndsTurn":
		return &r.StopsTurn
	case "turnCompanion":
		return &r.Companion
	case "stoppedTaskId":
		return &r.StoppedTask
	case "pendingBackgroundAgentCount":
		return &r.PendingAgents
	case "toolDenialKind":
		return &r.Denial
	case "requestedModel":
		return &r.RequestedModel
	case "requestId":
		return &r.RequestID
	case "isAbortedMidStream":
		return &r.Aborted
	case "customTitle", "aiTitle", "summary":
		return &r.Title
	case "isApiErrorMessage":
		return &r.APIError
	}
	return nil
}

func (m *Message) scan(s *scanner) {
	*m = Message{Blocks: m.Blocks[:0]}
	s.object(func(key []byte) {
		switch string(key) {
		case "id":
			m.ID = s.value()
		case "usage":
			m.Usage = Usage{}
			m.Usage.scan(s)
		case "model":
			m.Model = s.value()
		case "stop_reason":
			m.StopReason = s.value()
		case "content":
			m.Blocks = s.blocks(m.Blocks[:0])
		default:
			s.value()
		}
	})
}

var textType = Value(`"text"`)

func (s *scanner) blocks(list []Block) []Block {
	if s.peek() == '"' {
		return append(list, Block{Type: textType, Text: s.value()})
	}
	s.array(func() {
		var b Block
		s.object(func(key []byte) { s.into(b.field(key)) })
		if b.Type != nil {
			list = append(list, b)
		}
	})
	return list
}

func (b *Block) field(key []byte) *Value {
	switch string(key) {
	case "type":
		return &b.Type
	case "text":
		return &b.Text
	case "id":
		return &b.ID
	case "name":
		return &b.Name
	case "input":
		return &b.Input
	case "tool_use_id":
		return &b.CallID
	case "content":
		return &b.Content
	}
	return nil
}

func (r *Result) scan(s *scanner) {
	*r = Result{}
	s.object(func(key []byte) {
		switch value := s.value(); string(key) {
		case "backgroundTaskId":
			r.TaskID = value
		case "status":
			r.Status = value
		case "isAsync":
			r.Async = value
		}
	})
}

// opening matches the start of the records that are worth finding in the middle of a line.
var opening = regexp.MustCompile(`\{"parentUuid":|\{"type":"queue-operation"`)

// maxCuts bounds the work on a line of noise.
const maxCuts = 16

// All puts each record of a line in r in turn, and yields where in the line it starts. A line holds several records
// when a writer left out a newline. whole is false for a record that was cut short.
func (r *Record) All(line []byte) iter.Seq2[int, bool] {
	return func(yield func(at int, whole bool) bool) {
		for at, cuts := 0, 0; at < len(line) && cuts < maxCuts; {
			if n := r.parse(line[at:]); n > 0 {
				if !yield(at, true) {
					return
				}
				at += n
				continue
			}
			if cuts++; !yield(at, false) {
				return
			}
			next := opening.FindIndex(line[at+1:])
			if next == nil {
				return
			}
			at += 1 + next[0]
		}
	}
}
