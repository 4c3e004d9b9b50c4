package allocator

import "slices"

// A source is where a term comes from.
type source byte

const (
	opaque source = iota
	constant
	parameter
	result
)

// A term is a source plus an offset. The index is that of a parameter, or of a
// call in flow.calls, or the kind of an opaque source.
type term struct {
	source        source
	index, offset int32
}

// The kinds of opaque source that are told apart.
const (
	ofGlobal = 1 + iota
	ofFrame  // loaded from the function's frame
)

// inFrame reports whether an address is below a global, as a variable in the
// function's frame is below the stack pointer that the function found.
func (v value) inFrame() bool {
	return v.all(func(t term) bool { return t.source == opaque && t.index == ofGlobal && t.offset < 0 })
}

// A value is all that an operand or a local may hold at one point of a function.
type value struct {
	terms []term
	// from has a bit for each parameter that went into the value by arithmetic.
	// It has fromLog too if a count of leading or trailing zeros did.
	from uint64
	// path says how the value was loaded, if that began at a variable.
	path path
	// stride is the constant that the value was last multiplied by, or 0. In an address,
	// it is the size of an array's entries.
	stride int32
}

// A path is a chain of loads that starts at a fixed address. The head of a list takes
// one load, and the entry after it two. Constants may be added along the way.
type path struct{ variable, loads int32 }

const fromLog = 1 << 63

const maxTerms = 12

var unknown = value{terms: []term{{}}}

func number(n int32) value { return value{terms: []term{{source: constant, offset: n}}} }

func (v value) or(w value) value {
	v.from |= w.from
	if v.path.loads == 0 {
		v.path = w.path
	}
	v.stride = max(v.stride, w.stride)
	for _, t := range w.terms {
		if !slices.Contains(v.terms, t) {
			v.terms = append(slices.Clip(v.terms), t)
		}
	}
	if len(v.terms) > maxTerms {
		v.terms = unknown.terms
	}
	return v
}

func (v value) plus(n int32) value {
	v.terms = slices.Clone(v.terms)
	for i := range v.terms {
		v.terms[i].offset += n
	}
	return v
}

func (v value) number() (int32, bool) {
	if len(v.terms) != 1 || v.terms[0].source != constant {
		return 0, false
	}
	return v.terms[0].offset, true
}

// param returns the parameter that the value is, plus offset. A small constant
// may stand in for it, as in "size ? size : 1".
func (v value) param(offset int32) (p Param) {
	for _, t := range v.terms {
		switch {
		case t.source == parameter && t.offset == offset && (p == 0 || p == Arg(int(t.index))):
			p = Arg(int(t.index))
		case t.source != constant || t.offset < 0 || t.offset > 16:
			return 0
		}
	}
	return p
}

func (v value) dependsOn(p Param) bool { return p > 0 && v.from>>(p-1)&1 != 0 }

// all reports whether every term but null passes a test, and there is one.
func (v value) all(test func(term) bool) bool {
	some := false
	for _, t := range v.terms {
		if t != (term{source: constant}) {
			if some = test(t); !some {
				break
			}
		}
	}
	return some
}

// has reports whether the value may be something from a source, plus offset.
func (v value) has(from source, offset int32) bool {
	return slices.ContainsFunc(v.terms, func(t term) bool { return t.source == from && t.offset == offset })
}

// compared returns a parameter that is compared with a constant from low to high.
func (fl *flow) compared(low, high int32) Param {
	for _, c := range fl.compares {
		if p := c.value.param(0); p != 0 && c.limit >= low && c.limit <= high {
			return p
		}
	}
	return 0
}

// reads reports whether the function loads from p plus offset.
func (fl *flow) reads(p Param, offset int32) bool {
	return p != 0 && slices.ContainsFunc(fl.loads, func(address value) bool { return address.param(offset) == p })
}

// arg returns what a call passes for a parameter.
func (c call) arg(p Param) value {
	if i, ok := p.Index(); ok && int(i) < len(c.args) {
		return c.args[i]
	}
	return value{}
}

// passes returns the callee's parameter that gets the caller's p unchanged.
func (c call) passes(p Param) Param {
	if p == 0 {
		return 0
	}
	return Arg(slices.IndexFunc(c.args, func(v value) bool { return v.param(0) == p }))
}
