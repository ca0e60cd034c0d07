package tail

import (
	"bytes"
	"errors"
	"io"
	"math"
	"sync"
)

const windowSize = 256 << 10

type storage struct {
	buf  [windowSize]byte
	head [sampleSize]byte
}

var storagePool = sync.Pool{New: func() any { return new(storage) }}

// window is a buffer that slides over the input. Beside the unread bytes it keeps
// the first sampleSize bytes of the input and the last sampleSize that were
// consumed. A fingerprint is thus taken from the very bytes that were read, even
// if the file has changed since.
type window struct {
	src   io.Reader
	store *storage
	buf   []byte // store.buf, until a longer line needs more
	base  int64  // the offset in the input of buf[0]
	r, w  int    // buf[r:w] is unread
	clean int    // buf[r:clean] is known to hold no NUL
}

func newWindow(src io.Reader) window {
	store := storagePool.Get().(*storage)
	return window{src: src, store: store, buf: store.buf[:]}
}

func (w *window) release() {
	storagePool.Put(w.store)
	*w = window{}
}

func (w *window) released() bool { return w.store == nil }

// seek empties the window and moves it to an offset of file.
func (w *window) seek(file io.ReaderAt, offset int64) {
	w.src = io.NewSectionReader(file, offset, math.MaxInt64-max(offset, 0))
	w.base, w.r, w.w, w.clean = offset, 0, 0, 0
}

// offset returns the offset in the input of the first unread byte.
func (w *window) offset() int64 { return w.base + int64(w.r) }

func (w *window) unread() []byte { return w.buf[w.r:w.w] }

func (w *window) advance(n int) {
	w.r += n
	w.clean = max(w.clean, w.r)
}

// text returns the unread bytes up to the first NUL, and whether there is one.
func (w *window) text() (text []byte, nulFollows bool) {
	i := bytes.IndexByte(w.buf[w.clean:w.w], 0)
	if i < 0 {
		w.clean = w.w
	} else {
		w.clean += i
	}
	return w.buf[w.r:w.clean], i >= 0
}

// full reports whether fill has no room left.
func (w *window) full() bool { return w.w-w.r >= len(w.buf)-sampleSize }

// grow makes room for n unread bytes. It at least doubles the buffer, up to the
// limit, so that ever longer lines cost linear time.
func (w *window) grow(n int) {
	buf := make([]byte, min(max(n, 2*len(w.buf)), MaxLine+1)+sampleSize)
	copy(buf, w.buf[:w.w])
	w.buf = buf
}

// fill reads more input. It returns 0 and no error at the input's end.
func (w *window) fill() (int, error) {
	if drop := w.r - sampleSize; drop > 0 {
		copy(w.buf, w.buf[drop:w.w])
		w.base += int64(drop)
		w.r, w.w, w.clean = w.r-drop, w.w-drop, w.clean-drop
	}
	n, err := io.ReadAtLeast(w.src, w.buf[w.w:w.r+len(w.buf)-sampleSize], 1)
	w.w += n
	if n > 0 && w.base < sampleSize {
		copy(w.store.head[w.base:], w.buf[:w.w])
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}
