package socket

import (
	"errors"
	"io"
	"net"
	"testing"
)

func TestAWriteIsCutOnlyIfThePeerLacksMoreThanTheNewline(t *testing.T) {
	const line = `{"a":1}` + "\n"
	for read, cut := range map[int]bool{0: true, len(line) - 2: true, len(line) - 1: false, len(line): false} {
		ours, theirs := net.Pipe()
		go func() {
			_, _ = io.ReadFull(theirs, make([]byte, read))
			_ = theirs.Close()
		}()
		if err := WriteLines(ours, []byte(line)); errors.Is(err, ErrCut) != cut || (err == nil) != (read == len(line)) {
			t.Errorf("after %d bytes: %v", read, err)
		}
	}
}
