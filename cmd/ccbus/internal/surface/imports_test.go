package surface

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const ownModule = "github.com/ccbus/ccbus/"

// sourceFile is a Go file of any platform that is not a test.
type sourceFile struct {
	name   string // from the module's root
	syntax *ast.File
	// imports has the module's own packages as ./folder.
	imports []string
}

func parseModule(t *testing.T) []sourceFile {
	var files []sourceFile
	root := os.DirFS(*module)
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "testdata" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		file := sourceFile{name: name}
		if file.syntax, err = parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution); err != nil {
			return err
		}
		for _, spec := range file.syntax.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if spec.Name != nil && slices.Contains([]string{"time", "fmt", ownModule + "bus", ownModule + "bus/daemon"}, imported) {
				t.Errorf("%s renames %s, whose uses these tests find by its name", name, imported)
			}
			file.imports = append(file.imports, strings.Replace(imported, ownModule, "./", 1))
		}
		files = append(files, file)
		return nil
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("read %d files: %v", len(files), err)
	}
	return files
}

// uses returns the names that the file takes from a package.
func (f sourceFile) uses(pkg string) (names []string) {
	for node := range ast.Preorder(f.syntax) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if from, ok := selector.X.(*ast.Ident); ok && from.Name == pkg {
				names = append(names, selector.Sel.Name)
			}
		}
	}
	return names
}

// within reports whether name is one of the folders, or below one.
func within(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(name+"/", folder+"/") })
}

func TestImportRules(t *testing.T) {
	// The first rule whose folder holds a file says which of our packages it may import.
	rules := []struct {
		folder string
		may    []string
		why    string
	}{
		{"events", nil, "everything else is built on the events"},
		{"projections", []string{"./events", "./bus", "./projections"}, "views follow from events alone"},
		{"adapters", []string{"./events", "./adapters"}, "an adapter reports, and decides nothing"},
		{"config/paths", nil, "the public client needs the folders without the settings"},
		{"config/duration", nil, "the public client reads a duration as the settings do"},
		{"config", []string{"./config"}, "settings do not depend on the code that uses them"},
		{"bus/daemon", []string{"./events", "./projections", "./adapters", "./config", "./bus"}, "the daemon runs without the command line"},
		{"bus", []string{"./events", "./projections", "./config/paths", "./config/duration", "./bus"}, "only the daemon knows clients and settings"},
	}
	for _, file := range parseModule(t) {
		for _, imported := range file.imports {
			if imported == "C" {
				t.Errorf("%s uses cgo, so ccbus would not cross-compile", file.name)
			}
			if within(file.name, "events") && strings.Contains(imported, ".") && !strings.Contains(imported, "/msgpack") {
				t.Errorf("%s imports %s: events needs msgpack alone", file.name, imported)
			}
			if !within(imported, ".") {
				continue
			}
			for _, rule := range rules {
				if within(file.name, rule.folder) {
					if !within(imported, rule.may...) {
						t.Errorf("%s imports %s, but %s", file.name, imported, rule.why)
					}
					break
				}
			}
		}
	}
}

func TestOnlyTestsAndTheDemoUseRigs(t *testing.T) {
	rigs := []string{"./adapters/rigs", "./bus/daemon/daemontest"}
	for _, file := range parseModule(t) {
		for _, imported := range file.imports {
			if within(imported, rigs...) && !within("./"+file.name, rigs...) && !within(file.name, "cmd/ccbus/internal/demo") {
				t.Errorf("%s imports %s, which is a test rig", file.name, imported)
			}
		}
	}
}

// Any program can then do with package bus whatever a command, the MCP server or the dashboard can.
func TestFrontEndsUseThePublicClient(t *testing.T) {
	const commands = "cmd/ccbus/internal/commands/"
	for _, file := range parseModule(t) {
		if !within(file.name, "cmd") {
			continue
		}
		if path.Dir(file.name) == "cmd/ccbus" && path.Base(file.name) != "main.go" {
			t.Errorf("%s belongs in a package below cmd/ccbus, which has main.go alone", file.name)
		}
		isServer := within(file.name, "cmd/ccbus/internal/dashboard", "cmd/ccbus/internal/mcpserver")
		for _, imported := range file.imports {
			switch {
			case within(imported, "github.com/nats-io", "./projections"),
				isServer && within(imported, ".") && imported != "./bus" && !within(imported, "./cmd/ccbus/internal"),
				imported == "./bus/hub" && !strings.HasPrefix(file.name, commands+"hub"):
				t.Errorf("%s imports %s instead of using package bus", file.name, imported)
			case imported == "./bus/daemon" && file.name != commands+"serve.go":
				// Schema lists the settings, and needs no daemon.
				if names := slices.DeleteFunc(file.uses("daemon"), func(name string) bool { return name == "Schema" }); len(names) > 0 {
					t.Errorf("%s uses %q of package daemon, which only serve may run", file.name, names)
				}
			}
		}
	}
}

func TestThePublicClientStaysLight(t *testing.T) {
	files := parseModule(t)
	linked := []string{"./bus"}
	for i := 0; i < len(linked); i++ {
		for _, file := range files {
			if "./"+path.Dir(file.name) != linked[i] {
				continue
			}
			for _, imported := range file.imports {
				if within(imported, "github.com/nats-io/nats-server", "github.com/spf13/viper", "./adapters", "./bus/daemon") {
					t.Errorf("every program that imports bus would link %s, through %s", imported, file.name)
				}
				if !slices.Contains(linked, imported) {
					linked = append(linked, imported)
				}
			}
		}
	}
}

// Replaying the log must give the same views as living through it.
func TestProjectionsArePure(t *testing.T) {
	pure := strings.Fields("./events ./projections ./bus bytes cmp container encoding errors fmt hash io iter maps math net/netip net/url path reflect regexp slices sort strconv strings time unicode")
	impure := map[string]string{
		"time": "Now Since Until Sleep After AfterFunc Tick NewTimer NewTicker Local LoadLocation",
		"fmt":  "Print Printf Println",
	}
	client := loadPackages(t)["bus"].Scope()
	for _, file := range parseModule(t) {
		if !within(file.name, "projections") {
			continue
		}
		for _, imported := range file.imports {
			if !within(imported, pure...) || within(imported, "math/rand", "hash/maphash") {
				t.Errorf("%s imports %s, which is not known to be pure", file.name, imported)
			}
		}
		for node := range ast.Preorder(file.syntax) {
			switch node.(type) {
			case *ast.GoStmt, *ast.ChanType:
				t.Errorf("%s has a goroutine or a channel", file.name)
			}
		}
		for pkg, names := range impure {
			for _, name := range file.uses(pkg) {
				if slices.Contains(strings.Fields(names), name) {
					t.Errorf("%s uses %s.%s; time arrives as an argument, and effects leave as values", file.name, pkg, name)
				}
			}
		}
		if names := slices.DeleteFunc(file.uses("filepath"), func(name string) bool { return name == "IsAbs" }); len(names) > 0 {
			t.Errorf("%s uses %q of package filepath, which may look at the disk", file.name, names)
		}
		for _, name := range file.uses("bus") {
			if object := client.Lookup(name); object != nil && !isPlainData(object) {
				t.Errorf("%s uses bus.%s; only the views, requests and errors of package bus are known to be pure", file.name, name)
			}
		}
	}
}

// isPlainData reports whether a name of package bus can be used without reaching a daemon, a file or the environment.
func isPlainData(object types.Object) bool {
	switch object.(type) {
	case *types.Func:
		return slices.Contains([]string{"Errorf", "ErrorOf", "CheckBody"}, object.Name())
	case *types.Var:
		return strings.HasPrefix(object.Name(), "Err")
	}
	return object.Name() != "Client" && object.Name() != "Options"
}

// The daemon gathers facts and carries out decisions. Code that cannot name a state, a
// reason or an error's code cannot decide one.
func TestTheDaemonHoldsNoRule(t *testing.T) {
	client := loadPackages(t)["bus"].Scope()
	decided := regexp.MustCompile(`\.(Code|\w*Reason|\w+State|Attention|Outcome)$`)
	for _, file := range parseModule(t) {
		if !within(file.name, "bus/daemon") || within(file.name, "bus/daemon/daemontest") {
			continue
		}
		for _, name := range append(file.uses("bus"), file.uses("events")...) {
			constant, _ := client.Lookup(name).(*types.Const)
			if name == "Errorf" || name == "Nacked" || constant != nil && decided.MatchString(constant.Type().String()) {
				t.Errorf("%s uses %s; that rule belongs in projections", file.name, name)
			}
		}
	}
}
