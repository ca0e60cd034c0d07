package taskgit

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// publicURL returns the URL by which another machine can fetch from a repository's remote and push to it.
// It is one for pushing, with this machine's insteadOf and pushInsteadOf applied, since no other machine knows those.
func (r runner) publicURL(repo, remote string) (events.RemoteURL, error) {
	fetch, err := r.ask(repo, "remote", "get-url", "--", remote)
	if err != nil {
		return "", err
	}
	push, err := r.ask(repo, "remote", "get-url", "--push", "--all", "--", remote)
	if err != nil {
		return "", err
	}
	return oneRepository(remote, append(lines(push), fetch))
}

// writtenURL is publicURL for the URLs as the config has them. It is empty if they do not name one repository.
func (r runner) writtenURL(repo, remote string) events.RemoteURL {
	fetch, _ := r.ask(repo, "config", "--get-all", "remote."+remote+".url") // Git fails for a key that is not set.
	push, _ := r.ask(repo, "config", "--get-all", "remote."+remote+".pushurl")
	url, _ := oneRepository(remote, lines(fetch+"\n"+push))
	return url
}

// oneRepository returns the first of a remote's URLs without credentials, if they all name one repository.
func oneRepository(remote string, urls []string) (first events.RemoteURL, err error) {
	for _, raw := range urls {
		switch url, err := projections.PublicRemoteURL(raw); {
		case err != nil:
			return "", fmt.Errorf("another machine cannot use the URL of the remote %s: %w; `git remote set-url` changes it", remote, err)
		case first == "":
			first = url
		case projections.RepositoryKey(url) != projections.RepositoryKey(first):
			return "", fmt.Errorf("the remote %s stands for both %s and %s, and another machine can be given only one; add a remote that has only one of them", remote, first, url)
		}
	}
	return first, nil
}

// remoteFor returns a repository's name for the remote that has a URL, or "". Of several it prefers origin.
func (r runner) remoteFor(repo string, url events.RemoteURL) (string, error) {
	out, err := r.ask(repo, "remote")
	names, key := lines(out), projections.RepositoryKey(url)
	if i := slices.Index(names, origin); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	for _, name := range names {
		public, _ := r.publicURL(repo, name) // One that cannot be used is not the one.
		if projections.RepositoryKey(public) == key || projections.RepositoryKey(r.writtenURL(repo, name)) == key {
			return name, nil
		}
	}
	return "", err
}

// remoteOf is what publicURL has said of a remote.
type remoteOf struct {
	url   events.RemoteURL
	fault string
}

// url asks git only once about each remote.
func (s *Survey) url(r *repository, remote string) remoteOf {
	known, asked := r.urls[remote]
	if !asked {
		var err error
		if known.url, err = s.publicURL(r.main, remote); err != nil {
			known.fault = err.Error()
		}
		r.urls[remote] = known
	}
	return known
}
