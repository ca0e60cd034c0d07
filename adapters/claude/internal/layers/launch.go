package layers

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/tail"
)

// Bypassing is the permission mode in which a session holds messages from outside unless a setting accepts them.
const Bypassing = "bypassPermissions"

// Launch is what a process's command line says about its settings. The client reads
// --settings once, so a Launch is kept for as long as its process lives.
type Launch struct {
	settings source
	// sources lists which of "user", "project" and "local" the process loads. Nil means all.
	sources []string
	// With safeMode only the managed hooks run, and with bare none does.
	safeMode, bare bool
	mode           string
	// mayBypass: a person can switch the process to bypassing permissions.
	mayBypass bool
}

func (l Launch) loads(source string) bool {
	return l.sources == nil || slices.Contains(l.sources, source)
}

// ReadLaunch reads the command line of a live process. dirs are the folders that it may have
// been started in, the likeliest first. known is false if the command line cannot be read yet.
func ReadLaunch(look *tail.Look, pid int, configDir string, dirs ...string) (l Launch, known bool) {
	args, err := (&process.Process{Pid: int32(pid)}).CmdlineSlice()
	look.NoteShortage(err)
	known = err == nil
	if slices.Contains(args, "--bg-spare") {
		args, known = jobFlags(look, pid, configDir)
	}
	return ParseLaunch(look, args, dirs...), known
}

// jobFlags returns the flags of a background session. Its process was started before
// they were known, so only its supervisor's record of the job has them.
func jobFlags(look *tail.Look, pid int, configDir string) (flags []string, known bool) {
	var job string
	if !readFile(look, filepath.Join(configDir, "sessions", strconv.Itoa(pid)+".json")).get("jobId", &job) || !filepath.IsLocal(job) {
		return nil, false
	}
	state := readFile(look, filepath.Join(configDir, "jobs", job, "state.json"))
	state.get("respawnFlags", &flags)
	return flags, state.keys != nil
}

// valued lists the flags whose value matters here, and those whose value is free text that may look like a flag.
var valued = []string{"--settings", "--setting-sources", "--permission-mode", "--system-prompt", "--append-system-prompt", "--name", "-n"}

// ParseLaunch reads a command line. Of a flag that is given twice, the last counts.
func ParseLaunch(look *tail.Look, args []string, dirs ...string) Launch {
	flags := map[string]string{}
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, value, joined := strings.Cut(args[i], "=")
		if !joined && slices.Contains(valued, name) && i+1 < len(args) {
			i++
			value = args[i]
		}
		flags[name] = value
	}
	has := func(name string) bool {
		_, given := flags[name]
		return given
	}
	l := Launch{safeMode: has("--safe-mode"), bare: has("--bare"), mode: flags["--permission-mode"]}
	if has("--dangerously-skip-permissions") {
		l.mode = Bypassing
	}
	l.mayBypass = has("--allow-dangerously-skip-permissions")
	if has("--restricted") {
		l.sources = []string{}
	} else if has("--setting-sources") {
		l.sources = strings.Split(strings.ReplaceAll(flags["--setting-sources"], " ", ""), ",")
	}
	if value := flags["--settings"]; value != "" {
		l.settings = flagSettings(look, value, dirs)
	}
	return l
}

// flagName names the value of --settings in messages. The value itself may be JSON that holds secrets.
const flagName = "the session's --settings"

func flagSettings(look *tail.Look, value string, dirs []string) source {
	if strings.HasPrefix(strings.TrimSpace(value), "{") {
		return source{parseFile(flagName, []byte(value))}
	}
	if strings.HasPrefix(value, "/dev/") || strings.HasPrefix(value, "/proc/") {
		return nil // Here such a path would name one of this process's own descriptors.
	}
	for _, dir := range dirs {
		path := value
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, value)
		}
		if f := readFile(look, path); f.keys != nil {
			f.name = flagName + " (" + path + ")"
			return source{f}
		}
	}
	return nil
}
