package tail

import "io"

// endingSize is how much of a file's end is read at first.
const endingSize = 32 << 10

// Ending passes the whole lines at a file's end to visit, in order. If visit returns
// true for none of them, Ending starts over with a larger part of the file.
func Ending(path string, visit func(line []byte) (found bool)) error {
	whole, err := open(path)
	if err != nil {
		return err
	}
	defer whole.Close()
	length, found := whole.Stamp().Size, false
	for size, from := int64(endingSize), length; from > 0 && !found && err == nil; size *= 8 {
		from = max(length-size, 0)
		end := FromReader(io.NewSectionReader(whole.file, from, length-from))
		for line := range end.All {
			// The first line may be the rest of a longer one.
			if (from == 0 || line.Offset > 0) && visit(line.Bytes) {
				found = true
			}
		}
		err, _ = end.Err(), end.Close() // A stream has nothing to close.
	}
	return err
}
