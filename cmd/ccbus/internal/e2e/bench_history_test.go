//go:build live

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
)

// history describes generated transcripts. Each turn has three tool calls, whose
// output is log-uniform from 200 B to 30 KB.
type history struct {
	sessions, turns int
	// chatty adds what the current client writes besides: a first turn of 160 KB, and many small records.
	chatty bool
	// longLine is the size of one more tool output, in the first turn.
	longLine int
}

// sourceText is JSON-encoded, and has as many escapes as source code does.
var sourceText = func() []byte {
	const line = "\tif err := step(ctx, \"name\", values[i]); err != nil { // a remark on this line\n\t\treturn fmt.Errorf(\"step %d: %w\", i, err)\n\t}\n"
	data, _ := json.Marshal(line)
	return data[1 : len(data)-1]
}()

func filler(size int) []byte { return bytes.Repeat(sourceText, max(size/len(sourceText), 1)) }

// write lays the transcripts out in a sandbox, and returns their size.
func (h history) write(t testing.TB, box *sandbox.Sandbox) (size int64) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range h.sessions {
		id, cwd := uuid.NewString(), fmt.Sprint("/work/project-", n%40)
		path := claudesim.TranscriptPath(box.Path(".claude"), cwd, id)
		livetest.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		f, err := os.Create(path)
		livetest.Must(t, err)
		transcript, at := claudesim.NewTranscript(id, cwd), time.Now().Add(-72*time.Hour)
		next := func() time.Time { at = at.Add(time.Second); return at }
		for turn := range h.turns {
			transcript.Prompt(next(), claudesim.Typed(fmt.Sprint("Make change ", turn, " to the parser, and run its tests")))
			lines := transcript.Take()
			if h.chatty && turn == 0 {
				lines = fmt.Appendf(lines, `{"type":"api-request-blob","message":"%s"}`+"\n", filler(160<<10))
			}
			for call := range 3 {
				length := int(200 * math.Pow(150, random.Float64()))
				if turn+call == 0 {
					length += h.longLine
				}
				transcript.Bash(next(), "go test ./...")
				transcript.BashResult(next(), "OUTPUT")
				lines = append(lines, bytes.Replace(transcript.Take(), []byte("OUTPUT"), filler(length), 1)...)
				if h.chatty {
					lines = append(lines, strings.Repeat(fmt.Sprintf(`{"type":"attachment","attachment":{"type":"note","content":"%s"},"sessionId":%q}`+"\n", filler(200), id), 6)...)
				}
			}
			transcript.Reply(next(), "The change is made, and the tests pass.")
			transcript.EndTurn(next())
			written, err := f.Write(append(lines, transcript.Take()...))
			livetest.Must(t, err)
			size += int64(written)
		}
		// A scan's own fsyncs would otherwise wait for these files to be written out.
		livetest.Must(t, errors.Join(f.Sync(), f.Close()))
	}
	return size
}
