package display

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableControls has a console obey escape sequences instead of printing them.
func enableControls(file *os.File) bool {
	console := windows.Handle(file.Fd())
	var mode uint32
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
