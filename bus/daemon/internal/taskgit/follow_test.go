//go:build unix

package taskgit_test

import (
	"testing"

	p "github.com/ccbus/ccbus/projections"
)

func TestTheLocalBaseFollowsAPushOnceNothingOfTheUsersIsInTheWay(t *testing.T) {
	r := newRig(t).withRemote().work("put c 1")
	land := r.landing()
	r.lands(land)
	follow := p.Follow{Site: r.Site, Commit: land.Commit}
	follow.Remote = ""
	r.user("put local 1")
	own := r.commit("main")
	follow.InTheWay = result[p.Followed](r, follow).InTheWay
	r.says(follow.InTheWay, "git pull")
	same(r, r.commit("main"), own)

	r.user("git reset -q --hard HEAD^; echo mine > c")
	follow.InTheWay = result[p.Followed](r, follow).InTheWay
	same(r, follow.InTheWay != "", true)
	same(r, r.user("cat c; rm c"), "mine")

	for range 2 {
		same(r, result[p.Followed](r, follow).InTheWay, "")
		same(r, r.commit("main"), land.Commit)
	}
}
