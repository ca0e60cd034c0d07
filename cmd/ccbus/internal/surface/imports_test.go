package surface

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const ownModule = "github.com/ccbus/ccbus/"

// sourceFile is a file that is no test, for whichever platform.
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
		{"events", nil, "the vocabulary is what all else is built on"},
		{"projections", []string{"./events", "./bus", "./projections"}, "views follow from events alone"},
		{"adapters", []string{"./events", "./adapters"}, "an adapter reports, and decides nothing"},
		{"config", []string{"./config"}, "settings know nothing of what they set"},
		{"bus/daemon", []string{"./events", "./projections", "./adapters", "./config", "./bus"}, "the daemon runs without the command line"},
		{"bus", []string{"./events", "./projections", "./config/paths", "./bus"}, "only the daemon knows clients and settings"},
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

// Whatever these can do, any program can do with package bus.
func TestFrontEndsUseThePublicClient(t *testing.T) {
	for _, file := range parseModule(t) {
		if !within(file.name, "cmd/ccbus/internal/dashboard") && !strings.HasPrefix(file.name, "cmd/ccbus/internal/mcp") {
			continue
		}
		for _, imported := range file.imports {
			if within(imported, ".", "github.com/nats-io") && imported != "./bus" && !within(imported, "./cmd/ccbus/internal") {
				t.Errorf("%s imports %s instead of using package bus", file.name, imported)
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
	pure := strings.Fields("./events ./projections ./bus bytes cmp container encoding errors fmt hash iter maps math reflect regexp slices sort strconv strings time unicode")
	impure := strings.Fields("time.Now time.Since time.Until time.Sleep time.After time.AfterFunc time.Tick time.NewTimer time.NewTicker " +
		"time.Local time.LoadLocation fmt.Print fmt.Printf fmt.Println")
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
			switch node := node.(type) {
			case *ast.GoStmt, *ast.ChanType:
				t.Errorf("%s has a goroutine or a channel", file.name)
			case *ast.SelectorExpr:
				if from, ok := node.X.(*ast.Ident); ok && slices.Contains(impure, from.Name+"."+node.Sel.Name) {
					t.Errorf("%s uses %s.%s; time arrives as an argument, and effects leave as values", file.name, from.Name, node.Sel.Name)
				}
			}
		}
	}
}
