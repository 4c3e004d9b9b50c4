package chromefmt

import (
	"math"
	"strconv"

	"github.com/valyala/fastjson"
)

// The getters here fail where fastjson's own would give 0: for a value that is
// missing or of another type, and for a whole number spelt 1e3 or 1024.0.

func (s *scanner) string(v *fastjson.Value, what string) string {
	if v == nil || v.Type() != fastjson.TypeString {
		s.wrong(v, what, "a string")
		return ""
	}
	return string(v.GetStringBytes())
}

// number returns the text of a number, which may be in quotes.
func (s *scanner) number(v *fastjson.Value) []byte {
	switch {
	case v == nil:
		return nil
	case v.Type() == fastjson.TypeString:
		return v.GetStringBytes()
	}
	s.digits = v.MarshalTo(s.digits[:0])
	return s.digits
}

// figure returns a number from 0 to limit. It uses strconv because fastjson's
// conversion can be off in the last digit.
func (s *scanner) figure(v *fastjson.Value, what string, limit float64) float64 {
	f, err := strconv.ParseFloat(string(s.number(v)), 64)
	if err == nil && f >= 0 && f <= limit {
		return f
	}
	s.wrong(v, what, "a number from 0 to "+strconv.FormatFloat(limit, 'g', 2, 64))
	return 0
}

func (s *scanner) int(v *fastjson.Value, what string) int64 {
	text := s.number(v)
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return n
	}
	if f, err := strconv.ParseFloat(string(text), 64); err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<63 {
		return int64(f)
	}
	s.wrong(v, what, "a whole number")
	return 0
}

func (s *scanner) count(v *fastjson.Value, what string) int64 {
	n := s.int(v, what)
	if n < 0 {
		s.wrong(v, what, "0 or more")
		return 0
	}
	return n
}

func (s *scanner) uint(v *fastjson.Value, what string) uint64 {
	if n, err := strconv.ParseUint(string(s.number(v)), 10, 64); err == nil {
		return n
	}
	return uint64(s.count(v, what))
}

func (s *scanner) wrong(v *fastjson.Value, what, want string) {
	if v == nil {
		s.fail("%s is missing", what)
	} else {
		s.fail("%s is %+.30q and should be %s", what, v.String(), want)
	}
}
