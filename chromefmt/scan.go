package chromefmt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/valyala/fastjson"
)

// A scanner follows the nesting of a JSON stream, and hands each small value to
// fastjson. On its own fastjson stops at a tree 149 frames deep, and holds a
// whole document in many times its size.
//
// After the first error every method returns at once with a harmless result.
type scanner struct {
	in     io.Reader
	buf    []byte
	pos    int // of the next byte in buf
	before int // bytes of the stream that have left buf
	parser fastjson.Parser
	key    []byte
	digits []byte
	err    error
}

func (s *scanner) stop(err error) {
	if s.err == nil {
		s.err = err
	}
	s.before += s.pos
	s.buf, s.pos = nil, 0
}

// fail stops at a flaw in the file.
func (s *scanner) fail(format string, args ...any) {
	if s.err == nil {
		s.stop(fmt.Errorf("damaged profile: %s, near byte %d; record or copy it again", fmt.Sprintf(format, args...), s.before+s.pos))
	}
}

func (s *scanner) tooLarge(format string, limit int) {
	s.stop(fmt.Errorf("the profile is too large: the limit is "+format, limit))
}

// more drops what is before pos and reads on. It reports whether anything came.
func (s *scanner) more() bool {
	if s.err != nil {
		return false
	}
	if s.pos > 0 {
		s.before += s.pos
		s.buf, s.pos = s.buf[:copy(s.buf, s.buf[s.pos:])], 0
	}
	s.buf = slices.Grow(s.buf, 64<<10)
	n, err := io.ReadAtLeast(s.in, s.buf[len(s.buf):cap(s.buf)], 1)
	s.buf = s.buf[:len(s.buf)+n]
	if err != nil && !errors.Is(err, io.EOF) {
		s.stop(err)
	} else if s.before+len(s.buf) > maxBytes {
		s.tooLarge("%d GiB of JSON; record with a larger --interval", maxBytes>>30)
	}
	return n > 0 && s.err == nil
}

const end = -1

// peek skips white space and returns the next byte, or end.
func (s *scanner) peek() int {
	for {
		for i, c := range s.buf[s.pos:] {
			if c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
				s.pos += i
				return int(c)
			}
		}
		if s.pos = len(s.buf); !s.more() {
			return end
		}
	}
}

func (s *scanner) take(c int) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

func (s *scanner) expect(c int) {
	if !s.take(c) {
		s.unexpected(fmt.Sprintf("%q", rune(c)))
	}
}

func (s *scanner) unexpected(want string) {
	if s.peek() == end {
		s.fail("the file is cut short")
	} else {
		s.fail("found %+q in place of %s", s.buf[s.pos:min(s.pos+12, len(s.buf))], want)
	}
}

// object calls member at each value, which it must consume. The key is valid
// until the next key is read.
func (s *scanner) object(member func(key []byte)) {
	s.list('{', '}', func() {
		if s.peek() != '"' {
			s.unexpected("a key")
		}
		if raw := s.raw(); len(raw) >= 2 && bytes.IndexByte(raw, '\\') < 0 {
			s.key = append(s.key[:0], raw[1:len(raw)-1]...)
		} else {
			s.key = append(s.key[:0], s.parse(raw).GetStringBytes()...)
		}
		s.expect(':')
		member(s.key)
	})
}

// array calls element at each value, which it must consume. It takes null for an
// empty array, which is how Go's encoding/json writes one.
func (s *scanner) array(element func()) {
	if s.peek() == 'n' {
		if s.value().Type() != fastjson.TypeNull {
			s.fail("found NaN in place of an array")
		}
		return
	}
	s.list('[', ']', element)
}

func (s *scanner) list(opening, closing int, item func()) {
	if s.expect(opening); s.take(closing) {
		return
	}
	for s.err == nil {
		if item(); !s.take(',') {
			break
		}
	}
	s.expect(closing)
}

// value parses the next value, which is valid until the next one is parsed.
func (s *scanner) value() *fastjson.Value { return s.parse(s.raw()) }

var null = fastjson.MustParse("null")

func (s *scanner) parse(raw []byte) *fastjson.Value {
	v, err := s.parser.ParseBytes(raw)
	if err != nil {
		s.fail("%+.40q is not JSON", raw) // fastjson's own message can run to pages
		return null
	}
	return v
}

// raw returns the text of the next value, valid until the scanner moves on.
func (s *scanner) raw() []byte { return s.span(true) }

// skip passes over a value of any length.
func (s *scanner) skip() { s.span(false) }

// span finds the end of the next value by its quotes and brackets alone.
func (s *scanner) span(keep bool) []byte {
	if c := s.peek(); c == end || c == ',' || c == ']' || c == '}' {
		s.unexpected("a value")
		return nil
	}
	var x extent
	for n := 0; ; {
		length, done := x.advance(s.buf[s.pos+n:])
		n += length
		switch {
		case x.depth > maxNesting:
			s.fail("a value is nested more than %d deep", maxNesting)
			return nil
		case keep && n > maxValue:
			s.tooLarge("%d MiB for one name or other value; shorten it", maxValue>>20)
			return nil
		case done:
			s.pos += n
			return s.buf[s.pos-n : s.pos]
		case !keep:
			s.pos, n = s.pos+n, 0
		}
		if !s.more() {
			s.pos = len(s.buf)
			s.fail("the file is cut short")
			return nil
		}
	}
}

// An extent is the state of a search for the end of one value.
type extent struct {
	depth           int
	quoted, escaped bool
}

// advance returns how much of text belongs to the value, and whether it ends there.
func (x *extent) advance(text []byte) (n int, done bool) {
	for i := 0; i < len(text); i++ {
		for x.quoted && !x.escaped && i < len(text)-1 && text[i] != '"' && text[i] != '\\' {
			i++ // most of a file is the inside of strings
		}
		switch c := text[i]; {
		case x.escaped:
			x.escaped = false
		case x.quoted:
			x.escaped, x.quoted = c == '\\', c != '"'
			if !x.quoted && x.depth == 0 {
				return i + 1, true
			}
		case c == '"':
			x.quoted = true
		case c == '{' || c == '[':
			if x.depth++; x.depth > maxNesting {
				return i, true
			}
		case x.depth == 0 && (c == ',' || c == '}' || c == ']' || c <= ' '):
			return i, true
		case c == '}' || c == ']':
			if x.depth--; x.depth == 0 {
				return i + 1, true
			}
		}
	}
	return len(text), false
}
