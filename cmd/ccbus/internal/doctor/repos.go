package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/ccbus/ccbus/adapters"
)

// checkRepos names each folder by its place in the list, since a report names no project.
func (r *report) checkRepos(ctx context.Context, env adapters.Environment, repos []string) {
	for i, dir := range repos {
		switch remotes, err := ask(ctx, env, "git", "-C", dir, "remote"); {
		case err != nil:
			r.add(severityWarning, "repo_missing", fmt.Sprintf("Folder %d of repos is in no git repository that can be used, so tasks from other machines get a clone instead.", i+1),
				"Name the folder of each checkout itself in config.yaml; `ccbus config` lists them.")
		case strings.TrimSpace(remotes) == "":
			r.add(severityWarning, "repo_no_remote", fmt.Sprintf("Folder %d of repos has no remote, so no task from another machine can name it.", i+1),
				"Run `git remote add` there, or take it out of config.yaml; `ccbus config` lists the folders.")
		}
	}
}
