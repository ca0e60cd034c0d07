package record

// Usage is the tokens of a response as far as one of its records knows them.
type Usage struct{ Input, Output, CacheRead, CacheWrite int64 }

// scan adds the counts of the next object, and returns its type. The counts of a response cover
// all of its iterations but those of an advisor, which is another model.
func (u *Usage) scan(s *scanner) (kind Value) {
	s.object(func(key []byte) {
		switch string(key) {
		case "input_tokens":
			u.Input += s.value().Int()
		case "output_tokens":
			u.Output += s.value().Int()
		case "cache_read_input_tokens":
			u.CacheRead += s.value().Int()
		case "cache_creation_input_tokens":
			u.CacheWrite += s.value().Int()
		case "type":
			kind = s.value()
		case "iterations":
			s.array(func() {
				if with := *u; with.scan(s).Is("advisor_message") {
					*u = with
				}
			})
		default:
			s.value()
		}
	})
	return kind
}
