package record

// maxDepth bounds the recursion. It is the standard parser's limit.
const maxDepth = 10000

// scanner walks JSON without decoding it. It checks the grammar, which a cut line breaks, but not the inside of
// strings.
type scanner struct {
	data   []byte
	pos    int
	depth  int
	broken bool
}

func (s *scanner) fail() { s.broken, s.pos = true, len(s.data) }

// peek returns the next byte that is not space, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c > ' ' || c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c
		}
	}
	return 0
}

// take passes over white space, and then over c if that comes next.
func (s *scanner) take(c byte) bool { return s.peek() == c && s.skip(c) }

// value passes over the next value and returns it.
func (s *scanner) value() Value {
	c := s.peek()
	start := s.pos
	switch c {
	case '"':
		s.text()
	case '{':
		s.object(nil)
	case '[':
		s.array(func() { s.value() })
	case 't':
		s.literal("true")
	case 'f':
		s.literal("false")
	case 'n':
		s.literal("null")
	default:
		s.number()
	}
	if s.broken {
		return nil
	}
	return s.data[start:s.pos]
}

// object calls field for each key, with the scanner before its value, which
// field must consume. A nil field skips them. Any other value is passed over.
func (s *scanner) object(field func(key []byte)) {
	if !s.enter('{', '}') {
		return
	}
	for more := true; more; more = s.next('}') {
		switch key := s.key(); {
		case s.broken:
		case field == nil:
			s.value()
		default:
			field(key)
		}
	}
}

// get passes over the next value, and returns one of its fields if it is an object.
func (s *scanner) get(name string) (found Value) {
	s.object(func(key []byte) {
		if value := s.value(); string(key) == name {
			found = value
		}
	})
	return found
}

// array calls element with the scanner before each element, which it must consume. Any other value is passed over.
func (s *scanner) array(element func()) {
	if !s.enter('[', ']') {
		return
	}
	for more := true; more; more = s.next(']') {
		element()
	}
}

// enter reports whether a container that is not empty begins. Otherwise it passes over the value.
func (s *scanner) enter(opening, closing byte) bool {
	switch {
	case !s.take(opening):
		s.value()
	case s.depth == maxDepth:
		s.fail()
	case !s.take(closing):
		s.depth++
		return true
	}
	return false
}

// next reports whether the container has another element.
func (s *scanner) next(closing byte) bool {
	if s.take(',') {
		return true
	}
	if !s.take(closing) {
		s.fail()
	}
	s.depth--
	return false
}

// key passes over a string and its colon, and returns the string decoded. Keys are short, so a loop beats a search.
func (s *scanner) key() []byte {
	if rest := s.data[s.pos:]; len(rest) > 0 && rest[0] == '"' {
		end := 1
		for end < len(rest) && rest[end] != '"' && rest[end] != '\\' {
			end++
		}
		if end+1 < len(rest) && rest[end] == '"' && rest[end+1] == ':' {
			s.pos += end + 2
			return rest[1:end]
		}
	}
	key := s.value()
	if !key.IsText() || !s.take(':') {
		s.fail()
	}
	return key.bytes()
}

// text jumps from quote to quote, until one has an even number of backslashes before it.
func (s *scanner) text() {
	for data, at := s.data, s.pos; ; {
		if at = nextQuote(data, at+1); at < 0 {
			s.fail()
			return
		}
		before := at - 1
		for data[before] == '\\' {
			before--
		}
		if (at-before)%2 == 1 {
			s.pos = at + 1
			return
		}
	}
}

func (s *scanner) literal(word string) {
	end := s.pos + len(word)
	if end > len(s.data) || string(s.data[s.pos:end]) != word {
		s.fail()
		return
	}
	s.pos = end
}

func (s *scanner) number() {
	s.skip('-')
	if !s.skip('0') {
		s.digits()
	}
	if s.skip('.') {
		s.digits()
	}
	if s.skip('e') || s.skip('E') {
		_ = s.skip('+') || s.skip('-')
		s.digits()
	}
}

// skip is take without passing over white space first.
func (s *scanner) skip(c byte) bool {
	if s.pos == len(s.data) || s.data[s.pos] != c {
		return false
	}
	s.pos++
	return true
}

func (s *scanner) digits() {
	start := s.pos
	for s.pos < len(s.data) && s.data[s.pos]-'0' <= 9 {
		s.pos++
	}
	if s.pos == start {
		s.fail()
	}
}
