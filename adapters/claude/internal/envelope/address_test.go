package envelope

import "testing"

func TestAnAddressIsSpelledAsTheClientSpellsIt(t *testing.T) {
	for socket, address := range map[string]string{
		"/run/user/1/cc-socks/8.sock": "uds:/run/user/1/cc-socks/8.sock",
		"/a b+é%41/8.sock":            "uds:/a%20b%2B%C3%A9%2541/8.sock",
		`\\.\pipe\cc-msg-8`:           `uds:\\.\pipe\cc-msg-8`,
	} {
		if Address(socket) != address || Socket(address) != socket {
			t.Errorf("%s gives %s, and %s gives %s", socket, Address(socket), address, Socket(address))
		}
	}
	if got := Socket("worker"); got != "" {
		t.Errorf("a name has the socket %q", got)
	}
}
