package symbol

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"slices"
	"strings"

	"github.com/heapsample/heapsample/tree"
)

// maxNesting bounds the depth of a unit's tree of entries.
const maxNesting = 2000

// A unit is a DWARF compilation unit. Only entry is set until load is called.
type unit struct {
	entry  *dwarf.Entry
	loaded bool
	err    error

	lines        lineTable
	declarations map[dwarf.Offset]declaration
	// bodies holds the functions that have code, by their first address.
	bodies map[uint64]*body
}

// A declaration is what one entry says of a function.
type declaration struct {
	name, linkage string
	scope         *scope
	file          string
	line          int
	// refers is the entry that says more, or 0.
	refers dwarf.Offset
}

// A scope is a namespace or a type.
type scope struct {
	name  string
	outer *scope
}

// A body is the code of a function, or a copy of it inlined in another.
type body struct {
	entry  dwarf.Offset
	ranges [][2]uint64
	// call locates the call that an inlined copy replaces.
	call    tree.Frame
	inlined []*body
}

// nameOf returns a function's readable name, with its namespaces.
func (d *debugInfo) nameOf(f declaration) string {
	readable, ok := d.demangled[f.linkage]
	if !ok {
		readable = Demangle(f.linkage)
		d.demangled[f.linkage] = readable
	}
	// Zig and TinyGo qualify with dots. In C a linkage name is at most an alias,
	// such as __main_argc_argv for main.
	if readable != f.linkage || strings.Contains(readable, ".") || f.name == "" {
		return readable
	}
	parts := []string{f.name}
	for s := f.scope; s != nil; s = s.outer {
		parts = append(parts, s.name)
	}
	slices.Reverse(parts)
	return strings.Join(parts, "::")
}

func (b *body) holds(address uint64) bool {
	return slices.ContainsFunc(b.ranges, func(r [2]uint64) bool { return !dead(r[0]) && r[0] <= address && address < r[1] })
}

func (u *unit) load(d *debugInfo) error {
	if !u.loaded {
		u.loaded, u.err = true, u.read(d)
	}
	return u.err
}

// A context is what the entries above an entry make of it.
type context struct {
	scope *scope
	body  *body
}

func (u *unit) read(d *debugInfo) (err error) {
	defer contain(&err)
	if u.lines, err = readLines(d, u.entry); err != nil {
		return err
	}
	u.declarations, u.bodies = map[dwarf.Offset]declaration{}, map[uint64]*body{}
	r := d.data.Reader()
	r.Seek(u.entry.Offset)
	for above := []context{{}}; len(above) <= maxNesting; {
		entry, err := r.Next()
		if err != nil || entry == nil {
			return err
		}
		inner, err := u.add(d, entry, above[len(above)-1])
		switch {
		case err != nil:
			return err
		case entry.Children:
			above = append(above, inner)
		case entry.Tag == 0:
			above = above[:len(above)-1]
		}
		if len(above) <= 1 {
			return nil
		}
	}
	return errors.New("its entries are nested too deeply")
}

// add records an entry, and returns the context of its children.
func (u *unit) add(d *debugInfo, e *dwarf.Entry, c context) (context, error) {
	switch e.Tag {
	case dwarf.TagNamespace:
		c.scope = &scope{cmp.Or(attr[string](e, dwarf.AttrName), "(anonymous namespace)"), c.scope}
	case dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType, dwarf.TagEnumerationType:
		c.scope = &scope{cmp.Or(attr[string](e, dwarf.AttrName), "(anonymous)"), c.scope}
	case dwarf.TagSubprogram:
		u.declarations[e.Offset] = declaration{
			name:    attr[string](e, dwarf.AttrName),
			linkage: attr[string](e, dwarf.AttrLinkageName),
			scope:   c.scope,
			file:    u.file(e, dwarf.AttrDeclFile),
			line:    position(attr[int64](e, dwarf.AttrDeclLine)),
			refers:  cmp.Or(attr[dwarf.Offset](e, dwarf.AttrAbstractOrigin), attr[dwarf.Offset](e, dwarf.AttrSpecification)),
		}
		ranges, err := d.data.Ranges(e)
		if c.body = nil; len(ranges) == 1 && !dead(ranges[0][0]) {
			c.body = &body{entry: e.Offset, ranges: ranges}
			u.bodies[ranges[0][0]] = c.body
		}
		return c, err
	case dwarf.TagInlinedSubroutine:
		if c.body == nil {
			break
		}
		ranges, err := d.data.Ranges(e)
		inner := &body{entry: attr[dwarf.Offset](e, dwarf.AttrAbstractOrigin), ranges: ranges, call: tree.Frame{
			File:   u.file(e, dwarf.AttrCallFile),
			Line:   position(attr[int64](e, dwarf.AttrCallLine)),
			Column: position(attr[int64](e, dwarf.AttrCallColumn)),
		}}
		c.body.inlined = append(c.body.inlined, inner)
		return context{c.scope, inner}, err
	}
	return c, nil
}

func (u *unit) file(e *dwarf.Entry, a dwarf.Attr) string {
	if index, ok := e.Val(a).(int64); ok {
		return u.lines.file(index)
	}
	return ""
}

// attr returns an attribute's value, or zero if it is missing or of another type.
func attr[T any](e *dwarf.Entry, a dwarf.Attr) T {
	value, _ := e.Val(a).(T)
	return value
}
