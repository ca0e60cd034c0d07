package surface

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
)

const sessionID = "aaaaaaaa-1111-4111-8111-111111111111"

// program is the built binary, in a sandbox that has the transcript of one session.
type program struct {
	path string
	box  *sandbox.Sandbox
}

func build(t *testing.T) program {
	parseModule(t) // go test keeps a result until a file that the test has read changes.
	p := program{filepath.Join(t.TempDir(), "ccbus.exe"), livetest.Sandbox(t)}
	if out, err := exec.Command("go", "build", "-C", *module, "-ldflags=-w", "-o", p.path, "./cmd/ccbus").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	livetest.Put(t, p.box.Path(".claude", "projects", "-p", sessionID+".jsonl"),
		`{"type":"user","uuid":"1","sessionId":"`+sessionID+`","cwd":"/p","timestamp":"2026-01-01T00:00:00Z","message":{"role":"user","content":"hello"}}`+"\n")
	t.Cleanup(func() { p.run(t, "stop") })
	return p
}

func (p program) command(args string) *exec.Cmd {
	cmd := exec.Command(p.path, strings.Fields(args)...)
	cmd.Dir, cmd.Env = p.box.Path(), append(p.box.Env(), "CCBUS_MACHINE=here")
	return cmd
}

func (p program) run(t *testing.T, args string) []byte {
	t.Helper()
	out, err := p.command(args).CombinedOutput()
	if err != nil {
		t.Fatalf("ccbus %s: %v\n%s", args, err, out)
	}
	return out
}

// commands reads the help of every command, and of the hidden one that clients' settings call.
func (p program) commands(t *testing.T, l list) {
	for queue := []string{"", " hook"}; len(queue) > 0; queue = queue[1:] {
		name := "ccbus" + queue[0]
		l.add(name)
		_, help, _ := strings.Cut(string(p.run(t, "help"+queue[0])), "Usage:\n")
		for _, part := range strings.Split(help, "\n\n")[1:] {
			switch title, text, _ := strings.Cut(part, ":\n"); title {
			case "Examples":
			case "Aliases":
				for _, alias := range submatches(`, (\S+)`, text) {
					l.add(name, "is also called", alias)
				}
			case "Flags", "Global Flags":
				for _, usage := range submatches(`(?m)^ +((?:-\w, )?--\S+(?: \S+)?)  `, text) {
					var fact []string
					if words := strings.Fields(usage); words[len(words)-1][0] != '-' {
						fact = []string{"takes a value"}
					}
					for _, flag := range submatches(`(?:^| )(--?[\w-]+)`, usage) {
						l.add(name+" "+flag, fact...)
					}
				}
			default:
				for _, below := range submatches(`(?m)^  (\S+)  *\S`, text) {
					queue = append(queue, queue[0]+" "+below)
				}
			}
		}
	}
}

func (p program) configKeys(t *testing.T, l list) {
	var settings []struct{ Key string }
	livetest.Must(t, json.Unmarshal(p.run(t, "config --json"), &settings))
	for _, setting := range settings {
		l.add(setting.Key)
	}
}

// jsonFields lists the fields of the commands that print a type of their own. The others print a type of bus or of hub.
func (p program) jsonFields(t *testing.T, l list) {
	var add func(name string, value any)
	add = func(name string, value any) {
		switch value := value.(type) {
		case []any:
			for _, each := range value {
				add(name, each)
			}
		case map[string]any:
			for key, each := range value {
				l.add(name + "." + key)
				add(name+"."+key, each)
			}
		}
	}
	for _, args := range []string{"version", "stop", "doctor", "config", "config get ttl", "completion bash", "setup codex --dry-run", "ui --no-open", "show"} {
		cmd := p.command(args + " --json")
		out, err := cmd.StdoutPipe()
		livetest.Must(t, err)
		if args == "show" { // It lacks its argument, and so prints an error.
			cmd.Stderr = cmd.Stdout
		}
		livetest.Must(t, cmd.Start())
		var printed any
		err = json.NewDecoder(out).Decode(&printed)
		_, _ = cmd.Process.Kill(), cmd.Wait() // ui would run on.
		if err != nil {
			t.Fatalf("ccbus %s: %v", args, err)
		}
		add("ccbus "+args+" --json", printed)
	}
}

// natsNames asks a daemon for its verbs and streams, and for the subjects on which it stores a message.
func (p program) natsNames(t *testing.T, l list) {
	var env bus.Env
	var receipt bus.Receipt
	livetest.Must(t, json.Unmarshal(p.run(t, "env --json"), &env))
	livetest.Must(t, json.Unmarshal(p.run(t, "send "+sessionID+" hello --json"), &receipt))
	key, err := nats.NkeyOptionFromSeed(env.NkeyFile)
	livetest.Must(t, err)
	conn, err := nats.Connect(env.NatsURL, key)
	livetest.Must(t, err)
	defer conn.Close()

	answer, err := conn.RequestWithContext(t.Context(), "$SRV.INFO.ccbus", nil)
	livetest.Must(t, err)
	var service micro.Info
	livetest.Must(t, json.Unmarshal(answer.Data, &service))
	for _, verb := range service.Endpoints {
		l.add(verb.Subject, "is the verb", verb.Name)
	}

	js, err := jetstream.New(conn)
	livetest.Must(t, err)
	general := strings.NewReplacer(".here.", ".<machine>.", sessionID, "<sessionId>", string(receipt.MessageID), "<messageId>")
	for name, forms := range map[string]int{"CCBUS_LOG": 1, "CCBUS_VIEWS": 2} {
		stream, err := js.Stream(t.Context(), name)
		livetest.Must(t, err)
		found := map[string]bool{}
		livetest.WaitFor(t, "the subjects of "+name, func() bool {
			info, err := stream.Info(t.Context(), jetstream.WithSubjectFilter(">"))
			livetest.Must(t, err)
			for subject := range info.State.Subjects {
				if subject = general.Replace(subject); strings.HasSuffix(subject, ">") {
					found[subject] = true
					l.add(subject, "is in", name)
				}
			}
			return len(found) >= forms
		})
	}
}

func (p program) tools(t *testing.T, l list) {
	p.run(t, "env") // A daemon that the server started would not have the machine's name.
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: p.command("mcp")}, nil)
	livetest.Must(t, err)
	defer session.Close()
	for tool, err := range session.Tools(t.Context(), nil) {
		livetest.Must(t, err)
		var schemas struct{ InputSchema, OutputSchema *jsonschema.Schema }
		data, err := json.Marshal(tool)
		livetest.Must(t, err)
		livetest.Must(t, json.Unmarshal(data, &schemas))
		// This is one line, so that a call also breaks it by needing more.
		l.add(tool.Name, "requires", fmt.Sprint(slices.Sorted(slices.Values(schemas.InputSchema.Required))))
		for name, parameter := range schemas.InputSchema.Properties {
			l.add(tool.Name+"."+name, "parameter", strings.Join(append(parameter.Types, parameter.Type), " "))
			for _, value := range parameter.Enum {
				l.add(tool.Name+"."+name, "may be", fmt.Sprint(value))
			}
		}
		for name := range schemas.OutputSchema.Properties {
			l.add(tool.Name+"."+name, "result")
		}
	}
}
