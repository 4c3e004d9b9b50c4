package wasmbin

import (
	"errors"
	"fmt"
)

var (
	errTruncated = errors.New("it ends too soon")
	errNumber    = errors.New("a number is too long")
)

// unsupported names a feature of a well-formed module that cannot be run.
type unsupported struct{ feature, remedy string }

func (u *unsupported) Error() string {
	return fmt.Sprintf("the module uses %s, which wazero cannot run; %s", u.feature, u.remedy)
}

var (
	errGC          = &unsupported{"wasm GC", "its objects are not in linear memory, so use the heap profiler of a browser"}
	errMemory64    = &unsupported{"memory64", "build it for wasm32"}
	errMultiMemory = &unsupported{"multi-memory", "build it with one memory"}

	// ErrLegacyExceptions is for callers that meet Try in code they mean to run.
	ErrLegacyExceptions error = &unsupported{"legacy exceptions", "convert it with wasm-opt --all-features --translate-to-exnref"}
)

// A decoder reads values from the front of data. The first error sticks, and
// every later read gives zero, so callers check once.
type decoder struct {
	data []byte
	pos  int
	err  error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.pos = len(d.data)
}

func (d *decoder) more() bool { return d.pos < len(d.data) }

func (d *decoder) byte() byte {
	if d.pos >= len(d.data) {
		d.fail(errTruncated)
		return 0
	}
	d.pos++
	return d.data[d.pos-1]
}

func (d *decoder) take(n uint32) []byte {
	if int64(n) > int64(len(d.data)-d.pos) {
		d.fail(errTruncated)
		return nil
	}
	start := d.pos
	d.pos += int(n)
	return d.data[start:d.pos:d.pos]
}

func (d *decoder) u32() uint32 {
	var v uint32
	for shift := 0; shift < 35; shift += 7 {
		b := d.byte()
		if shift == 28 && b > 0x0f {
			break
		}
		v |= uint32(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
	d.fail(errNumber)
	return 0
}

func (d *decoder) s64() int64 {
	var v int64
	for shift := 0; shift < 70; shift += 7 {
		b := d.byte()
		v |= int64(b&0x7f) << shift
		if b < 0x80 {
			if shift < 57 && b&0x40 != 0 {
				v |= -1 << (shift + 7)
			}
			return v
		}
	}
	d.fail(errNumber)
	return 0
}

func (d *decoder) bytes() []byte { return d.take(d.u32()) }

func (d *decoder) name() string { return string(d.bytes()) }

// each reads a vector's length and calls item that many times. Every item takes
// a byte at least, so a false length ends in an error, never in a long loop.
func (d *decoder) each(item func()) {
	for n := d.u32(); n > 0 && d.err == nil; n-- {
		item()
	}
}

func (d *decoder) valType() ValType {
	const exnRef, firstAbstract, lastAbstract = 0x69, 0x6a, 0x73
	t := ValType(d.byte())
	switch {
	case t == refNull || t == refNonNull:
		d.s64()
	case t >= V128 && t <= I32, t == FuncRef, t == ExternRef, t == exnRef:
	case t >= firstAbstract && t <= lastAbstract:
		d.fail(errGC)
	default:
		d.fail(fmt.Errorf("unknown value type %#x", byte(t)))
	}
	return t
}

func (d *decoder) limits() Limits {
	const hasMax, shared, is64 = 1, 2, 4
	flags := d.byte()
	if flags&is64 != 0 {
		d.fail(errMemory64)
	} else if flags > hasMax|shared {
		d.fail(fmt.Errorf("unknown limits %#x", flags))
	}
	l := Limits{Min: d.u32(), HasMax: flags&hasMax != 0, Shared: flags&shared != 0}
	if l.HasMax {
		l.Max = d.u32()
	}
	return l
}

// constant reads a constant expression, and gives its value if it is a lone
// integer.
func (d *decoder) constant() (value int64, known bool) {
	r := Reader{d: *d}
	for n := 0; r.Next() && r.Op != End; n++ {
		value, known = r.A, n == 0 && (r.Op == I32Const || r.Op == I64Const)
	}
	*d = r.d
	if r.Op != End {
		d.fail(errTruncated)
	}
	return value, known
}
