package taskgit

import (
	"cmp"
	"strings"

	"github.com/ccbus/ccbus/events"
)

// merge merges a commit into one of the task's worktrees, and returns the files that are in conflict.
// The options override the settings that would drop a side, leave out the commit or add to its message.
func (j *job) merge(dir string, commit events.Commit, forward, message string) (conflict string, err error) {
	err = j.doWithHooks(dir, "-c", "branch."+j.Branch+".mergeOptions=", "merge", "--quiet", forward, "--strategy=ort", "--commit", "--no-squash",
		"--no-autostash", "--no-edit", "--no-log", "--cleanup=whitespace", "-m", message, string(commit))
	if exitCode(err) < 0 {
		return "", err
	}
	if conflict, unsure := j.conflicts(dir); conflict != "" && !j.isDiskFull(err) || unsure != nil {
		return conflict, unsure
	}
	if own := j.own(dir); own != "" && unfinished(own) == aMerge {
		return "", j.whyNoCommit(dir, err)
	}
	return "", cmp.Or(j.noIdentity(dir), err)
}

// conflicts lists the files that are not merged in a worktree, one to a line.
func (j *job) conflicts(dir string) (string, error) {
	entries, err := j.askList(dir, "ls-files", "--unmerged", "-z")
	var files []string
	for _, entry := range entries {
		if _, file, _ := strings.Cut(entry, "\t"); len(files) == 0 || files[len(files)-1] != file {
			files = append(files, file)
		}
	}
	return listed(files, "\n"), err
}
