//go:build unix

package display

import "os"

func enableControls(*os.File) bool { return true }
