package chromefmt

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// plainText undoes what saving and sending do to a file: gzip, a byte order mark
// and UTF-16, which is what PowerShell's > writes.
func plainText(r io.Reader) (io.Reader, error) {
	in := bufio.NewReader(r)
	start, err := in.Peek(3)
	if bytes.HasPrefix(start, []byte("\x1f\x8b")) {
		zipped := &io.LimitedReader{R: in, N: maxBytes}
		unzipped, zipErr := gzip.NewReader(zipped)
		if zipErr != nil {
			return nil, gzipError(zipErr)
		}
		in = bufio.NewReader(&gzipReader{in: unzipped, zipped: zipped})
		start, err = in.Peek(3)
	}
	if len(start) < 3 {
		if errors.Is(err, io.EOF) {
			return bytes.NewReader(start), nil
		}
		return nil, err
	}
	// Without a mark, UTF-16 shows by the zero byte of the first character.
	switch {
	case start[0] == 0xff && start[1] == 0xfe, start[0] != 0 && start[1] == 0:
		in = bufio.NewReader(&utf16Reader{in: in, order: binary.LittleEndian})
	case start[0] == 0xfe && start[1] == 0xff, start[0] == 0 && (start[1] == '{' || start[1] <= ' '):
		in = bufio.NewReader(&utf16Reader{in: in, order: binary.BigEndian})
	}
	if start, err = in.Peek(3); string(start) == "\ufeff" {
		_, err = in.Discard(3)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return in, err
}

// A gzipReader refuses a bomb early, and says in its errors that the fault is in
// the compression.
type gzipReader struct {
	in       *gzip.Reader
	zipped   *io.LimitedReader
	unzipped int64
}

func (g *gzipReader) Read(p []byte) (int, error) {
	if g.unzipped > ratioAfter && g.unzipped > maxRatio*(maxBytes-g.zipped.N) {
		return 0, fmt.Errorf("the gzip data swells over %d times, far more than a profile does; if it is one, unzip it first", maxRatio)
	}
	n, err := g.in.Read(p)
	g.unzipped += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		err = gzipError(err)
	}
	return n, err
}

func gzipError(err error) error {
	return fmt.Errorf("damaged gzip data (%w); copy the file again", err)
}

// A utf16Reader turns UTF-16 into UTF-8.
type utf16Reader struct {
	in    *bufio.Reader
	order binary.ByteOrder
	text  bytes.Buffer
}

func (u *utf16Reader) Read(p []byte) (int, error) {
	if u.text.Len() == 0 {
		units, err := u.in.Peek(u.in.Size())
		if len(units) < 2 || err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		// A full buffer may end in half a pair, which waits for the next round.
		last := len(units) - 2
		if err == nil {
			last -= 2
		}
		i, text := 0, u.text.AvailableBuffer()
		for ; i <= last; i += 2 {
			r := rune(u.order.Uint16(units[i:]))
			if utf16.IsSurrogate(r) && i+4 <= len(units) {
				if r = utf16.DecodeRune(r, rune(u.order.Uint16(units[i+2:]))); r != utf8.RuneError {
					i += 2
				}
			}
			text = utf8.AppendRune(text, r)
		}
		u.text.Write(text)
		_, _ = u.in.Discard(i) // it cannot fail on bytes that Peek returned
	}
	return u.text.Read(p)
}

// otherFormat names a file that does not begin as a profile does.
func otherFormat(start []byte) error {
	for _, format := range []struct{ prefix, message string }{
		{"\x00asm", `this is a wasm module, not a profile; make one with "heapsample run"`},
		{"PK\x03\x04", "this is a zip archive; unpack the .heapprofile first"},
		{"[", "this is a JSON array, perhaps a trace, not a heap profile; give a .heapprofile"},
		{"<", "this is HTML or XML, perhaps an error page, not a heap profile; give a .heapprofile"},
	} {
		if bytes.HasPrefix(start, []byte(format.prefix)) {
			return errors.New(format.message)
		}
	}
	switch {
	case len(start) == 0:
		return errors.New("the file is empty; record the profile again")
	case bytes.ContainsFunc(start[:min(len(start), 16)], func(r rune) bool { return r <= '\b' }):
		return errors.New(`this is binary data, not a .heapprofile; if it is a pprof profile, open it with "go tool pprof"`)
	}
	return fmt.Errorf("not a heap profile: it begins with %+.24q, not with a JSON object; give a .heapprofile", start)
}
