package demo

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
)

const taskName = "coupons"

// scriptWorkers has the first account run into its limit with the work half done. The second overlooks what is left, and then mends it.
func (d *Demo) scriptWorkers() error {
	const file, pause = "coupons.go", 700 * time.Millisecond
	source := func(body string) string {
		return "package shop\n\nfunc withCoupon(cents, off int) int {\n\t" + body + "\n}\n"
	}
	return errors.Join(
		d.account("first").Script(taskName, simworker.Turn{
			simworker.Write(file, source("return cents - off // TODO: never below zero")), simworker.Think(pause), simworker.Limit(3 * time.Hour),
		}),
		d.account("spare").Script(taskName, simworker.Turn{
			simworker.Think(pause), simworker.Commit("Add coupons"), simworker.Reply("Coupons are in."),
		}, simworker.Turn{
			simworker.Think(pause), simworker.Write(file, source("return max(cents-off, 0)")), simworker.Commit("Keep a price from going below zero"),
			simworker.Reply("No price goes below zero now."),
		}),
	)
}

func (d *Demo) showTask(ctx context.Context, say func(Line)) error {
	say(Line{Kind: Heading, Text: "1. A task outlasts a usage limit and a failed check, and is merged"})
	if d.noGit != nil {
		say(Line{Kind: Remark, Text: fmt.Sprintf("This part is left out, since tasks need git (%v). Install git to see it.", d.noGit)})
		return nil
	}
	spec := bus.TaskSpec{Name: taskName, Prompt: "Add coupons", Repo: d.box.Path("prices"), Check: "! git grep -n TODO", Merge: true}
	if runtime.GOOS == "windows" {
		spec.Check = "git grep -n TODO && exit 1 || exit 0"
	}
	if err := errors.Join(d.makeRepository(ctx, spec.Repo, "Open the shop"), d.scriptWorkers()); err != nil {
		return err
	}
	say(Line{Kind: Remark, Text: "There are two accounts, with the profiles first and spare. Nobody helps."})
	say(Line{Kind: Command, Text: fmt.Sprintf("ccbus task add %s %q --check '%s' --merge", spec.Name, spec.Prompt, spec.Check)})
	if _, err := d.Client.AddTasks(ctx, bus.AddTasksRequest{Tasks: []bus.TaskSpec{spec}}); err != nil {
		return err
	}
	if err := d.followTask(ctx, say); err != nil {
		return err
	}
	say(Line{Kind: Command, Text: "git log --topo-order --format='%h %s' main"})
	log, err := d.git(ctx, spec.Repo, "log", "--topo-order", "--format=%h %s", "main")
	for line := range strings.Lines(log) {
		commit, subject, _ := strings.Cut(strings.TrimSpace(line), " ")
		say(Line{Result, commit, subject})
	}
	return err
}

// followTask tells the entries of the task's log as they come, until the task is done.
func (d *Demo) followTask(ctx context.Context, say func(Line)) error {
	told := 1 // The first only says who added the task.
	tell := func() error {
		log, err := d.Client.TaskLog(ctx, taskName)
		for ; told < len(log.Entries); told++ {
			entry := log.Entries[told]
			if entry.State == bus.TaskDone {
				entry.Text = fmt.Sprintf("committed, checked and merged: %q", log.Task.Reply)
			}
			say(Line{Result, string(entry.State), entry.Text})
			if entry.Output != "" {
				say(Line{Kind: Result, Text: strings.Join(strings.Fields(string(entry.Output)), " ")})
			}
		}
		return err
	}
	// What one look misses, the next tells.
	watching := bus.WithProgress(ctx, func(bus.Progress) { _ = tell() })
	_, err := d.Client.WaitTasks(watching, bus.WaitTasksRequest{TaskSelection: bus.TaskSelection{Tasks: []string{taskName}}, ReturnOnWaiting: true})
	return errors.Join(err, tell())
}
