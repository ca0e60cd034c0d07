// Command typecheck checks the module, its tests and all that they import, for each
// GOOS/GOARCH that it is given. It reads source alone, which takes a tenth of the time
// of a cross-compilation with an empty build cache.
package main

import (
	"log"
	"os"
	"path"

	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	for _, target := range os.Args[1:] {
		loaded, err := packages.Load(&packages.Config{
			Mode:  packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes,
			Tests: true,
			Env:   append(os.Environ(), "GOFLAGS=", "CGO_ENABLED=0", "GOOS="+path.Dir(target), "GOARCH="+path.Base(target)),
		}, "./...")
		if err != nil {
			log.Fatalf("%s: %v", target, err)
		}
		if count := packages.PrintErrors(loaded); count > 0 || len(loaded) == 0 {
			log.Fatalf("%s: %d errors in %d packages", target, count, len(loaded))
		}
	}
}
