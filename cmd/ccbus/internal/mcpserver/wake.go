package mcpserver

import "github.com/ccbus/ccbus/bus"

func (s *server) addWakeTool() {
	add(s, tool{"wake_session", "Wake a session", prompts,
		"Resumes a gone session headlessly to do the messages that wait for it, in order. Wait for them with get_receipts.",
	}, ofSession((*bus.Client).Wake))
}
