package symbol

import (
	"cmp"
	"slices"
	"strings"

	"github.com/heapsample/heapsample/tree"
)

// A function is what DWARF or a source map says of one function of the module.
type function struct {
	// raw is DWARF's name for it, not demangled.
	raw string
	// self is the function as a whole. It may lack a name or a place.
	self instance
	// lines is empty if call sites are unknown.
	lines lineTable
	// statements is set if the DWARF was rewritten: see confirmed.
	statements []uint32
}

// An instance is a function, or a copy of one inlined in another.
type instance struct {
	// Frame is located at the declaration.
	tree.Frame
	// qualified says that the name came from a mangled one.
	qualified bool
	*body
	inner []*instance
}

// describe returns what the DWARF says of a function, or nil if it says nothing.
func (d *debugInfo) describe(index uint32) (*function, error) {
	code := d.module.Funcs[index]
	u := d.unitFor(uint64(code.Offset))
	if u == nil {
		return nil, nil
	}
	if err := u.load(d); err != nil {
		return nil, err
	}
	f := &function{lines: u.lines.of(code)}
	// With line tables only, a function has no entry unless something is inlined in it.
	b := u.bodies[uint64(code.Offset)]
	if b != nil && b.ranges[0][1] != end(code) || !onInstructions(d.module, index, f.lines.rows) {
		return nil, errStale
	}
	if b != nil {
		declared, err := d.resolve(&f.self, b)
		if err != nil {
			return nil, err
		}
		f.raw = cmp.Or(declared.linkage, declared.name)
	}
	if f.self.File == "" {
		f.self.File, f.self.Line = f.lines.opening()
	}
	if d.rewritten {
		f.statements = statements(d.module, index)
	}
	return f, nil
}

// resolve names a body and all that is inlined in it.
func (d *debugInfo) resolve(in *instance, b *body) (declaration, error) {
	declared, err := d.declared(b.entry)
	in.Frame = tree.Frame{Name: d.nameOf(declared), File: declared.file, Line: declared.line}
	in.body, in.qualified = b, declared.linkage != "" && declared.name != in.Name
	for _, inlined := range b.inlined {
		if err == nil {
			inner := &instance{}
			in.inner = append(in.inner, inner)
			_, err = d.resolve(inner, inlined)
		}
	}
	return declared, err
}

// rename gives the function the module's name for it, unless DWARF's is as good.
// DWARF's is preferred, since the inlined copies have no other.
func (f *function) rename(name string) {
	if f.self.Name == "" || !f.self.qualified && strings.ContainsAny(name, ":(") {
		f.self.Name = name
	}
}

// at returns the instances that hold an address, outermost first, and the place
// in the innermost. It leaves out what it cannot vouch for.
func (f *function) at(address uint32) ([]*instance, tree.Frame) {
	row := f.lines.index(uint64(address))
	place := f.lines.place(row)
	if f.statements != nil {
		return f.confirmed(address, row)
	}
	chain := []*instance{&f.self}
	for {
		inner := chain[len(chain)-1].inner
		i := slices.IndexFunc(inner, func(in *instance) bool { return in.holds(uint64(address)) })
		if i < 0 {
			return chain, place
		}
		chain = append(chain, inner[i])
	}
}

// confirmed is at, for DWARF that wasm-opt has updated. That drops the row of each
// instruction it removes, so the row before a call may be about other code, and
// it stretches the ranges of inlined calls over their neighbours. So a row counts
// only if it starts among the call's own operands, and a range only if the row
// lies in the source of that same function.
func (f *function) confirmed(address uint32, row int) ([]*instance, tree.Frame) {
	alone, place := []*instance{&f.self}, f.lines.place(row)
	before := lastAtMost(f.statements, uint64(address)-1, func(a uint32) uint64 { return uint64(a) })
	if place.Line == 0 || before >= 0 && f.statements[before] >= f.lines.rows[row].address {
		return alone, tree.Frame{}
	}
	if len(f.self.inner) == 0 {
		return alone, place
	}
	// The row belongs to the function declared last before it.
	var found [][]*instance
	owner := 1
	var visit func(chain []*instance, holds bool)
	visit = func(chain []*instance, holds bool) {
		in := chain[len(chain)-1]
		if in.File == place.File && in.Line >= owner && in.Line <= place.Line {
			if in.Line > owner {
				owner, found = in.Line, nil
			}
			if holds {
				found = append(found, slices.Clone(chain))
			}
		}
		for _, inner := range in.inner {
			visit(append(chain, inner), holds && inner.holds(uint64(address)))
		}
	}
	visit(alone, true)
	if len(found) != 1 {
		return alone, tree.Frame{}
	}
	return found[0], place
}

// frames implements Table.Frames, for an offset inside the function or 0.
func (f *function) frames(offset uint32, byLine bool) []tree.Frame {
	chain, place := []*instance{&f.self}, tree.Frame{}
	if offset != 0 && len(f.lines.rows) > 0 {
		chain, place = f.at(offset)
	}
	// Where inlining is not recorded, a library's file would pass the function
	// off as the library's.
	if f.self.body == nil && libraryFile.MatchString(place.File) && !Plumbing(f.self.Frame) {
		place = tree.Frame{}
	}
	frames := make([]tree.Frame, len(chain))
	for i, in := range slices.Backward(chain) {
		frame := tree.Frame{Name: cmp.Or(in.Name, "(inlined)"), File: in.File}
		switch {
		case byLine && place.File != "" && place.Line > 0:
			frame.File, frame.Line, frame.Column = place.File, place.Line, place.Column
		case in.File == "" && i > 0:
			frame.File = place.File
		case !byLine:
			frame.Line = in.Line
		}
		frames[i] = frame
		if i > 0 {
			place = in.call
		}
	}
	return frames
}
