//go:build live

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// bareTask does to the repository what a task $1 with a check and a merge does.
const bareTask = `
git worktree add --quiet -b "bare/$1" "../$1" main
(cd "../$1"; echo work > "$1"; git add --all; git commit --quiet --message "Add $1")
git worktree add --quiet --detach "../$1.stage" main
(cd "../$1.stage"; git merge --quiet --no-ff --message "Merge $1" "bare/$1"; /bin/sh -c true)
git merge --quiet --ff-only "$(git -C "../$1.stage" rev-parse HEAD)"
git worktree remove "../$1.stage"
git worktree remove "../$1"`

// timePlan times `ccbus run` on a plan of tasks whose workers each commit a file at once.
func (p *project) timePlan(prefix string, count int) time.Duration {
	plan := "defaults: {check: true, merge: true, agents: main}\ntasks:\n"
	for i := range count {
		name := fmt.Sprint(prefix, "-", i)
		plan += fmt.Sprintf("  - {name: %s, prompt: Do the work.}\n", name)
		livetest.Must(p.t, p.account.Script(name, work(name)))
	}
	run := exec.CommandContext(p.ctx, p.path, "run", "-")
	run.Dir, run.Env, run.Stdin = p.repo, p.env, strings.NewReader(plan)
	took := timed(func() { livetest.Must(p.t, run.Run()) })
	if landed := strings.Fields(p.git("ls-files", prefix+"-*")); len(landed) != count {
		p.t.Fatalf("%d of %d have landed", len(landed), count)
	}
	return took
}

func BenchmarkTaskOverhead(b *testing.B) {
	for _, programs := range [][]string{{"tmux"}, nil} {
		b.Run(fmt.Sprint("tmux=", programs != nil), func(b *testing.B) {
			p := newWorkshop(b, livetest.Sandbox(b), 2, programs...).project(b, "repo")
			var bare, ours []time.Duration
			for i := range 15 {
				script := p.command("/bin/sh", "-ec", bareTask, "sh", fmt.Sprint("bare", i))
				script.Dir = p.repo
				bare, ours = append(bare, timeCommand(b, script)), append(ours, p.timePlan(fmt.Sprint("task", i), 1))
			}
			b.ReportMetric(percentile(bare, 50), "bare-ms")
			b.ReportMetric(percentile(ours, 50)-percentile(bare, 50), "ms-added")
		})
	}
}

// Each plan has a new daemon and a new repository. The small ones come before and after the large one.
func BenchmarkTaskGrowth(b *testing.B) {
	wall, cpu := map[int][]time.Duration{}, map[int][]time.Duration{}
	for _, count := range []int{20, 20, 200, 20} {
		p := newWorkshop(b, livetest.Sandbox(b), 2, "tmux").project(b, "repo")
		before := p.cpuSeconds()
		wall[count] = append(wall[count], p.timePlan("task", count))
		cpu[count] = append(cpu[count], time.Duration((p.cpuSeconds()-before)*float64(time.Second)))
		p.run(0, "stop")
	}
	b.ReportMetric(percentile(wall[20], 50)/1000, "s/20")
	b.ReportMetric(percentile(wall[200], 50)/percentile(wall[20], 50), "200/20")
	b.ReportMetric(percentile(cpu[200], 50)/percentile(cpu[20], 50), "daemon-cpu-200/20")
}
