package taskgit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/ccbus/ccbus/adapters"
)

// rejected, lasting and outage mark an error for the fields of those names in projections.GitFailed.
type (
	rejected struct{ error }
	lasting  struct{ error }
	outage   struct{ error }
)

func (e rejected) Unwrap() error { return e.error }
func (e lasting) Unwrap() error  { return e.error }
func (e outage) Unwrap() error   { return e.error }

// gitError is a run of git that has failed.
type gitError struct {
	command, words string
	// code is -1 unless git has exited by itself.
	code int
	// hung means that it was ended for its silence, or at the effect's time limit.
	hung bool
}

func (e *gitError) Error() string { return "git " + e.command + ": " + e.words }

// exitCode returns the code with which git has failed, or -1.
func exitCode(err error) int {
	if failure, is := errors.AsType[*gitError](err); is {
		return failure.code
	}
	return -1
}

func hasHung(err error) bool {
	failure, is := errors.AsType[*gitError](err)
	return is && failure.hung
}

// isDiskFull reports whether a failure may come from a full disk. Git often says only that it could not write, so a write is tried.
func (j *job) isDiskFull(failure error) bool {
	if strings.Contains(strings.ToLower(failure.Error()), syscall.ENOSPC.Error()) {
		return true
	}
	return j.common != "" && slices.ContainsFunc([]string{j.common, filepath.Dir(j.Stage)}, func(dir string) bool {
		probe := filepath.Join(dir, "ccbus-probe-"+string(j.Task))
		defer os.Remove(probe)
		return errors.Is(os.WriteFile(probe, make([]byte, 64<<10), 0o600), syscall.ENOSPC)
	})
}

// maxWords bounds what is kept of git's output, or of a list of files.
const maxWords = 4 << 10

// lastWords keeps the end of what is written to it.
type lastWords struct {
	kept []byte
	cut  bool
}

func (w *lastWords) Write(p []byte) (int, error) {
	// Twice as much is kept as is shown, so that a secret is whole when it is concealed.
	if w.kept = append(w.kept, p...); len(w.kept) > 2*maxWords {
		w.kept, w.cut = w.kept[:copy(w.kept, w.kept[len(w.kept)-2*maxWords:])], true
	}
	return len(p), nil
}

// text returns the words without the secrets of an environment or of a URL.
func (w *lastWords) text(env adapters.Environment) string {
	kept := w.kept
	if space := bytes.IndexAny(kept, " \n"); w.cut && space >= 0 {
		kept = kept[space:]
	}
	text := regexp.MustCompile(`://\S*@`).ReplaceAllString(env.Conceal(string(kept)), "://")
	text = regexp.MustCompile(`(://[^\s?]*)\?[^\s']*`).ReplaceAllString(text, "$1")
	text = regexp.MustCompile(`[^\s:@/']+:[^\s@]+@`).ReplaceAllString(text, "") // ssh takes a password for part of the user's name.
	if len(text) > maxWords {
		text = "…" + text[len(text)-maxWords:]
	}
	return strings.TrimSpace(strings.ToValidUTF8(text, ""))
}

// withoutProgress drops the lines in which git counts objects.
func withoutProgress(said []byte) []byte {
	const progress = `(?m)^(remote: )?([^\r\n]*(: +\d+% \(\d+/\d+\)|ing objects: \d+)|Delta compression using|Total \d+ \(delta)[^\r\n]*\n?`
	said = bytes.ReplaceAll(bytes.ReplaceAll(said, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	return regexp.MustCompile(progress).ReplaceAll(said, nil)
}

// listed joins as many items as fit in maxWords.
func listed(items []string, separator string) string {
	size := 0
	for i, item := range items {
		if size += len(item) + len(separator); size > maxWords {
			items = append(items[:i:i], fmt.Sprintf("and %d more", len(items)-i))
			break
		}
	}
	return strings.ToValidUTF8(strings.Join(items, separator), "?")
}

// noIdentity says so if git does not know in whose name to commit in dir.
func (r runner) noIdentity(dir string) error {
	for _, who := range []string{"GIT_COMMITTER_IDENT", "GIT_AUTHOR_IDENT"} {
		if _, err := r.ask(dir, "var", who); exitCode(err) > 0 {
			return lasting{errors.New("git does not know in whose name to commit; set user.name and user.email with `git config --global`")}
		}
	}
	return nil
}

// whyNoCommit marks the failure of a git that had only its commit left to make.
func (j *job) whyNoCommit(dir string, err error) error {
	if exitCode(err) < 0 || j.isDiskFull(err) {
		return err
	} else if unknown := j.noIdentity(dir); unknown != nil {
		return unknown
	} else if exitCode(err) == 1 {
		return rejected{err}
	}
	if signs, _ := j.find(dir, "config", "--type=bool", "--get", "commit.gpgSign"); signs == "true" && !strings.Contains(err.Error(), ".lock") {
		return rejected{fmt.Errorf("the commit cannot be signed; the key must be usable without a prompt: %w", err)}
	}
	return err
}
