package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ccbus/ccbus/config/paths"
)

// Agent is an agent profile: one way to start a client. Its Args and Env may hold secrets.
type Agent struct {
	Name   string `key:"name" kind:"agentName"`
	Client string `key:"client"`
	// Dir, Command and Max are zero if the entry leaves them out. [Config.Profiles] fills them in.
	Dir     string   `key:"dir" kind:"account"`
	Command string   `key:"command" kind:"agentProgram"`
	Args    []string `key:"args" kind:"arguments"`
	// Env has NAME=value pairs.
	Env []string `key:"env" kind:"assignments"`
	// Max is how many of its workers may run at once.
	Max int `key:"max" kind:"count"`
}

const defaultMaxWorkers = 2

// Profiles returns the agent profiles with their defaults filled in, first choice first. If the settings
// have none, it returns one for each of the given clients, named for it.
func (c *Config) Profiles(clients ...string) (profiles []Agent) {
	agents := c.Agents
	if len(agents) == 0 {
		for _, client := range clients {
			agents = append(slices.Clip(agents), Agent{Name: client, Client: client})
		}
	}
	for _, a := range agents {
		if dirs := c.Dirs(a.Client); len(dirs) > 0 {
			a.Dir, a.Command = filepath.Clean(cmp.Or(a.Dir, c.unnamed(dirs))), cmp.Or(a.Command, c.Clients[a.Client].Command)
			a.Max = cmp.Or(a.Max, defaultMaxWorkers)
			profiles = append(profiles, a)
		}
	}
	return profiles
}

// unnamed returns the first of a client's folders that no profile names, or else the first.
func (c *Config) unnamed(dirs []string) string {
	return dirs[max(slices.IndexFunc(dirs, func(dir string) bool {
		return !slices.ContainsFunc(c.Agents, func(a Agent) bool { return a.Dir == dir })
	}), 0)]
}

// Dirs returns the folders of a client's accounts: those of its section, and then those that only a profile names.
func (c *Config) Dirs(client string) []string {
	if c.Clients[client] == nil {
		return nil
	}
	dirs := slices.Clone(c.Clients[client].Dirs)
	for _, a := range c.Agents {
		if a.Client == client && a.Dir != "" && !slices.Contains(dirs, a.Dir) {
			dirs = append(dirs, a.Dir)
		}
	}
	return dirs
}

// settleAgents gives each account one spelling, and refuses a profile that has no account. source is where the profiles are.
func (c *Config) settleAgents(source string) error {
	for i, a := range c.Agents {
		dirs := c.Dirs(a.Client)
		if a.Dir != "" {
			c.Agents[i].Dir = dirs[slices.IndexFunc(dirs, func(dir string) bool { return sameFolder(dir, a.Dir) })]
		} else if len(c.Clients[a.Client].Dirs) == 0 {
			return invalid{source, fmt.Sprintf("agents: %s has no dir, and %s.dirs is empty; give it a dir", a.Name, a.Client)}
		}
	}
	return nil
}

// checkAgent checks a profile as a whole.
func (s Schema) checkAgent(fields map[string]any) error {
	if fields["name"] == nil {
		return errors.New("the entry has no name; give it one, as in \"name: main\"")
	}
	name, _ := fields["client"].(string)
	if name == "" {
		return fmt.Errorf("%s has no client; use %s", fields["name"], s.clientNames())
	}
	client := s[slices.IndexFunc(s, func(c ClientDefaults) bool { return c.Name == name })]
	env, _ := fields["env"].([]string)
	for _, pair := range env {
		if name, value, _ := strings.Cut(pair, "="); name == client.DirVariable && value != fields["dir"] {
			return fmt.Errorf("env has %s, which names the account's folder; give that as dir alone", name)
		}
	}
	return nil
}

func (s Schema) clientNames() string {
	var names []string
	for _, client := range s {
		names = append(names, client.Name)
	}
	return strings.Join(names, ", ")
}

func (s Schema) clientName(text, _ string) (string, error) {
	if i := slices.IndexFunc(s, func(c ClientDefaults) bool { return fold(c.Name) == fold(text) }); i >= 0 {
		return s[i].Name, nil
	}
	return "", fmt.Errorf("%q is not a client; use %s", text, s.clientNames())
}

const maxAgentName = 63

func agentName(text, _ string) (string, error) {
	if text == "" || text[0] == '-' || len(text) > maxAgentName || notInMachineName.MatchString(strings.ReplaceAll(text, ".", "_")) {
		return "", fmt.Errorf("%q is not a profile's name; use 1 to %d of A-Z, a-z, 0-9, _, . and -, with no - first", text, maxAgentName)
	}
	return text, nil
}

func count(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err == nil && n < 1 {
		err = strconv.ErrRange
	}
	return n, err
}

// agentProgram is program, but refuses a whole command line. It does not quote one, since that may hold a secret.
func agentProgram(text, base string) (string, error) {
	path, err := program(text, base)
	if strings.ContainsAny(text, " \t\n") && (err != nil || !paths.ExistsUpTo(path, strings.LastIndexAny(path, " \t\n"))) {
		return "", errors.New("no program has that name, and no shell splits it into words; put arguments in args, and variables in env")
	}
	return path, err
}

// arguments checks a client's arguments. It quotes none, since one may be a secret.
func arguments(items []string, base string) (checked []string, err error) {
	for i, item := range items {
		if flag, _, _ := strings.Cut(item, "="); strings.HasPrefix(flag, "-") && strings.IndexAny(flag, " \t") > 1 {
			return nil, fmt.Errorf("item %d has a flag and more, and no shell splits it into words; put a comma between them", i+1)
		}
		if item, err = fromHome(item, base); err != nil {
			return nil, err
		}
		checked = append(checked, item)
	}
	return checked, nil
}

// folderVariables decide where ccbus and the clients keep their files.
var folderVariables = []string{paths.HomeVariable, "HOME", "USERPROFILE", "LOCALAPPDATA", "XDG_STATE_HOME", "XDG_CONFIG_HOME"}

// assignments checks a profile's variables. It quotes no value, and no item that may be one.
func (s Schema) assignments(items []string, base string) (checked []string, err error) {
	for i, item := range items {
		name, value, assigned := strings.Cut(item, "=")
		switch used := paths.VariablesIn(value); {
		case !assigned || !variableName.MatchString(name) || strings.ContainsRune(value, 0):
			return nil, fmt.Errorf("item %d is not NAME=value; to pass on a variable of the daemon's, name it in passEnv", i+1)
		case slices.ContainsFunc(checked, func(pair string) bool { return strings.HasPrefix(pair, name+"=") }):
			return nil, fmt.Errorf("%s is given twice; keep one", name)
		case slices.ContainsFunc(s, func(c ClientDefaults) bool { return c.marksSession(name) }):
			return nil, fmt.Errorf("%s marks a command as part of a session, and a worker is a session of its own; remove it", name)
		case slices.ContainsFunc(s, func(c ClientDefaults) bool { return name != c.DirVariable && slices.Contains(c.Variables, name) }):
			return nil, fmt.Errorf("%s moves files that the daemon reads; remove it, and set it where the daemon starts", name)
		case slices.ContainsFunc(folderVariables, func(other string) bool { return fold(other) == fold(name) }):
			return nil, fmt.Errorf("%s would lead the worker to another daemon or account; remove it, and give the account's folder as dir", name)
		case slices.Contains(used, name) || len(used) == 1 && strings.Trim(value, "${}%") == used[0]:
			return nil, fmt.Errorf("the value of %s names a variable, which ccbus does not expand there; write the value out, or use passEnv", name)
		}
		if value, err = fromHome(value, base); err != nil {
			return nil, err
		}
		checked = append(checked, name+"="+value)
	}
	return checked, nil
}

func (c ClientDefaults) marksSession(variable string) bool {
	return slices.ContainsFunc(c.Marks, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, strings.ToUpper(variable))
		return matches
	})
}

// checkClientsOf gives the key agents the checks that depend on which clients there are.
func (s Schema) checkClientsOf(agents *key) {
	agents.kind.checkObject = s.checkAgent
	agents.fields.named("agents.client").kind.check = each(s.clientName)
	agents.fields.named("agents.env").kind.check = s.assignments
}
