//go:build live

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudetest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// trial runs one fault against messages that go either through the client's own tool or through ccbus.
type trial struct {
	claudeRig
	worker, lead *claudetest.Session

	mu sync.Mutex
	// fault answers the worker's next request. All other requests get a normal reply.
	fault *claudetest.Reply
	// done holds the newest text of each request that got a normal reply.
	done  string
	tasks []string
}

func (r *trial) answer(q claudetest.Request) claudetest.Reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	if reply := r.fault; reply != nil {
		r.fault = nil
		return *reply
	}
	r.done += q.Latest
	return claudetest.Text("done")
}

func (r *trial) setFault(reply claudetest.Reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = &reply
}

// clearFault removes a fault that no request has used.
func (r *trial) clearFault() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = nil
}

// send sends one more task, and if the client's own tool sends it, waits until the worker has it.
func (r *trial) send() {
	task := fmt.Sprint("task-", len(r.tasks))
	if r.tasks = append(r.tasks, task); r.lead == nil {
		r.run(0, "send", "worker", task, "--id", task)
		return
	}
	r.Model.Script(claudetest.ToolSearch("SendMessage"), claudetest.SendMessage("worker", task), claudetest.Text("sent"))
	r.lead.Type(fmt.Sprint("delegate ", len(r.tasks)))
	r.lead.WaitTurns(len(r.tasks))
	r.worker.WaitTranscript(task)
}

// waitForModel waits until the first task's request has used the fault, and its turn is on record.
func (r *trial) waitForModel() {
	livetest.WaitFor(r.t, "the worker's request", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.fault == nil
	})
	r.worker.WaitTranscript(`"turnOrigin":"peer"`)
}

// failOnce has the first task's turn fail.
func (r *trial) failOnce(reply claudetest.Reply) {
	r.setFault(reply)
	r.send()
	r.worker.WaitTranscript(`"isApiErrorMessage":true`)
}

// inTool has the first task's turn stand in a tool.
func (r *trial) inTool() {
	r.setFault(claudetest.Bash(r.Gate().Command()))
	r.send()
	r.worker.WaitTranscript("while test -e")
}

func (r *trial) nativeOutcome() (told string) {
	told = "success"
	if said := string(r.lead.Transcript()); strings.Count(said, `"toolUseResult":{"success":true`) != len(r.tasks) {
		told = "failure"
	}
	// Nothing shows that the client will not try again, so it gets as long as ccbus takes to retry.
	time.Sleep(6 * time.Second)
	return told
}

func (r *trial) busOutcome() (told string) {
	o := r.start(append([]string{"receipt", "--await-ack", "--json"}, r.tasks...)...)()
	first := r.receipt(r.tasks[0])
	if o.code != 0 && first.State != bus.Nacked {
		r.t.Fatalf("the wait ended with %+v", o)
	}
	for _, change := range first.History {
		if change.Reason != "" {
			told += fmt.Sprintf("`%s` (`%s`), ", change.State, change.Reason)
		}
	}
	if first.State == bus.Acked {
		return told + "`acked`"
	}
	return strings.TrimSuffix(told, ", ")
}

// TestLiveTheTableOfFaults runs each row of the table in docs/delivery.md.
func TestLiveTheTableOfFaults(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(moduleRoot, "docs", "delivery.md"))
	livetest.Must(t, err)
	limit := func() claudetest.Reply { return claudetest.UsageLimit(time.Now().Add(2 * time.Hour)) }
	for fault, happen := range map[string]func(*trial){
		"A usage limit; exit and resume": func(r *trial) {
			r.failOnce(limit())
			r.worker.Exit()
			r.worker.Resume()
		},
		"Exit in a limit wait; resume": func(r *trial) {
			r.setFault(limit())
			r.send()
			r.waitForModel()
			r.worker.Exit()
			r.worker.Resume()
		},
		"A limit with a queue; exit and resume": func(r *trial) {
			gate := r.Gate()
			r.setFault(limit().After(gate))
			r.send()
			r.waitForModel()
			r.setFault(limit())
			r.send()
			gate.Open()
			r.worker.WaitTranscript(`"isApiErrorMessage":true`)
			r.worker.Exit()
			r.clearFault()
			r.worker.Resume()
		},
		"A throttle":     func(r *trial) { r.failOnce(claudetest.Throttle()) },
		"A server error": func(r *trial) { r.failOnce(claudetest.ServerError()) },
		"A kill mid-turn; resume": func(r *trial) {
			r.inTool()
			r.worker.Kill()
			r.worker.Resume()
		},
		"Exit with a queue; resume": func(r *trial) {
			r.setFault(claudetest.Text("never").After(r.Gate()))
			r.send()
			r.waitForModel()
			r.send()
			r.worker.Exit()
			r.worker.Resume()
		},
		"Esc": func(r *trial) {
			r.inTool()
			r.worker.Interrupt()
			r.worker.WaitTranscript("Request interrupted")
		},
	} {
		for way, column := range map[string]int{"native": 2, "ccbus": 4} {
			t.Run(fault+"/"+way, func(t *testing.T) {
				r := &trial{claudeRig: newClaudeRig(t)}
				var env []string
				if strings.Contains(fault, "limit wait") {
					env = []string{"CLAUDE_CODE_RETRY_WATCHDOG=1", "CLAUDE_CODE_MAX_RETRIES=2"}
				}
				r.worker = r.claudeRig.worker(env...)
				id, outcome := r.worker.ID(), r.busOutcome
				r.Model.Route(func(q claudetest.Request) (claudetest.Reply, bool) {
					if q.SessionID != id {
						return claudetest.Reply{}, false
					}
					return r.answer(q), true
				})
				if way == "native" {
					r.lead, outcome = r.Start(claudetest.Options{Name: "lead"}), r.nativeOutcome
				}
				happen(r)
				told, done := outcome(), "yes"
				r.mu.Lock()
				defer r.mu.Unlock()
				for _, task := range r.tasks {
					if !strings.Contains(r.done, task) {
						done = "no"
					}
				}
				_, row, _ := strings.Cut(string(page), "\n| "+fault+" |")
				row, _, _ = strings.Cut(row, "\n")
				if cells := strings.Split("||"+row+"||||", "|"); strings.TrimSpace(cells[column]) != told || strings.TrimSpace(cells[column+1]) != done {
					t.Errorf("the run gave | %s | %s |, and the page has |%s", told, done, row)
				}
			})
		}
	}
}
