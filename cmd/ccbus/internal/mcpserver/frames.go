package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"sync"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxFrame is the most bytes of one line that the server reads.
	maxFrame = mcp.DefaultMaxLineLength
	// frameTail is how much of the end of a longer line is kept, since some clients write the id last.
	frameTail = 256
)

// Stdio returns a transport with one JSON-RPC message on each line. It answers a
// line that is none with an error and goes on, where the SDK's own would hang up.
func Stdio(in io.Reader, out io.Writer) mcp.Transport {
	sound, pass := io.Pipe()
	answers := &lockedWriter{w: out}
	go func() {
		pass.CloseWithError(screen(bufio.NewReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop))), pass, answers))
	}()
	return &mcp.IOTransport{Reader: sound, Writer: answers, MaxLineLength: -1}
}

// screen copies the sound frames from in to pass, and answers the others.
func screen(in *bufio.Reader, pass, answers io.Writer) error {
	for {
		frame, oversize, readErr := readFrame(in)
		var err error
		if problem := checkFrame(frame, oversize); problem != nil {
			err = json.NewEncoder(answers).Encode(frameError{"2.0", idOf(frame, oversize), problem})
		} else if len(frame) > 0 {
			_, err = pass.Write(append(frame, '\n'))
		}
		if err != nil {
			return err
		}
		if readErr != nil {
			return readErr
		}
	}
}

// readFrame returns the next line. Of one that is too long it returns only the start and the end.
func readFrame(in *bufio.Reader) (frame []byte, oversize bool, err error) {
	for more := true; more; {
		var part []byte
		part, more, err = in.ReadLine()
		frame = append(frame, part...)
		if oversize = len(frame) > maxFrame; len(frame) > maxFrame+frameTail {
			frame = append(frame[:maxFrame], frame[len(frame)-frameTail:]...)
		}
	}
	return bytes.TrimSpace(frame), oversize, err
}

func checkFrame(frame []byte, oversize bool) *jsonrpc.Error {
	problem := func(code int64, format string, args ...any) *jsonrpc.Error {
		return &jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)}
	}
	switch {
	case oversize:
		return problem(jsonrpc.CodeInvalidRequest, "the frame is too large: the limit is %d MiB", maxFrame>>20)
	case len(frame) == 0:
		return nil
	case !utf8.Valid(frame): // The decoder would change such text in silence.
		return problem(jsonrpc.CodeParseError, "the frame is not valid UTF-8")
	}
	if err := json.Unmarshal(frame, new(json.RawMessage)); err != nil {
		return problem(jsonrpc.CodeParseError, "the line is not one JSON value: %v", err)
	}
	if frame[0] == '[' {
		return problem(jsonrpc.CodeInvalidRequest, "the frame is a batch; send each message on a line of its own")
	}
	if _, err := jsonrpc.DecodeMessage(frame); err != nil {
		return problem(jsonrpc.CodeInvalidRequest, "the frame is not a JSON-RPC 2.0 message: %.200v", err)
	}
	return nil
}

// frameError is the answer to a bad frame. The SDK's own type cannot write the null that stands for an unknown id.
type frameError struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Error   *jsonrpc.Error  `json:"error"`
}

const idPattern = `"id"\s*:\s*(0|-?[1-9]\d*|"[ !#-\[\]-~]*")\s*`

var (
	// idAtStart matches an id that no object or list comes before, and so is the frame's own.
	idAtStart = regexp.MustCompile(`^\{[^{\[]*?` + idPattern + `[,}]`)
	idAtEnd   = regexp.MustCompile(`[}\]],[^{}\[\]]*?` + idPattern + `(?:,[^{}\[\]]*)?\}$`)
)

// idOf returns the id of a bad frame if it can be made out, so that the client's call ends at once.
func idOf(frame []byte, oversize bool) json.RawMessage {
	if id := idAtStart.FindSubmatch(frame[:min(len(frame), frameTail)]); id != nil {
		return id[1]
	}
	// The last brace of a frame that was cut off may close another object.
	if id := idAtEnd.FindSubmatch(frame[max(0, len(frame)-frameTail):]); id != nil && (oversize || json.Valid(frame)) {
		return id[1]
	}
	return nil
}

// lockedWriter keeps the SDK's frames and the answers to bad ones apart. Each is one Write.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

func (*lockedWriter) Close() error { return nil }
