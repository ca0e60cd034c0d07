package taskgit_test

import (
	"testing"

	p "github.com/ccbus/ccbus/projections"
)

func TestAFullDiskIsNamedWhenGitDoesNotNameIt(t *testing.T) {
	r := newRig(t)
	r.user("ln -s /dev/full .git/ccbus-probe-id-api")
	r.wrapGit(`case "$*" in *update-ref*) echo "couldn't write" >&2; exit 128;; esac`)
	r.fails(p.Prepare{Site: r.Site}, "the disk is full", "couldn't write")
}
