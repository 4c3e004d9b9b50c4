package allocator

import (
	"slices"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// emmalloc is Emscripten's small allocator, which zig cc uses too. Every request
// passes through one function, which takes an alignment unless it is folded away.
const (
	emmalloc           = "emmalloc"
	emmallocMaxRequest = -57 // 0xFFFFFFC7
)

// classifies reports whether a function works out a region's size class, which
// takes its leading zeros, 110 and 71 within a few instructions.
func (s *search) classifies(f uint32) bool {
	const near = 48
	if len(s.m.Funcs[f].Body) < 40 || !s.mentions(f, 110) || !s.mentions(f, 71) {
		return false
	}
	clz, small, large := -near, -near, -near
	for r, i := s.m.Instrs(f), 0; r.Next(); i++ {
		switch {
		case r.Op == wasmbin.I32Clz:
			clz = i
		case r.Op == wasmbin.I32Const && r.A == 110:
			small = i
		case r.Op == wasmbin.I32Const && r.A == 71:
			large = i
		}
		if i-min(clz, small, large) < near {
			return true
		}
	}
	return false
}

func findEmmalloc(s *search) {
	// Built for size or with assertions, it leaves the classes to helpers.
	members := s.filter(s.classifies)
	for i := 0; i < len(members) && i < 8*maxCopies; i++ {
		f := members[i]
		isHelper := s.fits(f, 0, 0, 1000) && !s.flow(f).reads(Arg(0), sizeWord) || s.fits(f, 1, 0, 200) && len(s.outline(f).callees) == 0
		if isHelper {
			members = append(members, s.callers(f)...)
		}
	}
	slices.Sort(members)
	members = slices.Compact(members)
	var cores []uint32
	for _, f := range members {
		// It finds the first bucket with a free region in a 64-bit mask.
		if !s.outline(f).ops[i64Ctz] || len(cores) == maxCopies {
			continue
		}
		if size := s.emmallocSize(f); size == 0 {
			s.doubt(f, Malloc, "emmalloc's allocator is inlined into it")
			s.warn("emmalloc is inlined into #%d, so what that function allocates is not counted; %s", f, keepApart)
		} else {
			cores = append(cores, f)
			role := Memalign
			if len(s.m.Signature(f).Params) == 1 {
				role = Malloc
			}
			s.addByCode(f, Hook{Role: role, Size: size}, emmalloc, string(role))
		}
	}
	if len(cores) > 0 {
		s.findEmmallocParts(cores, members)
	}
}

// emmallocSize returns the parameter that is checked against the largest request.
func (s *search) emmallocSize(f uint32) Param {
	if !s.fits(f, 1, 0, 8000) {
		return 0
	}
	for _, c := range s.flow(f).compares {
		for _, t := range c.value.terms { // a retry comes back with the size rounded
			if t.source == parameter && t.offset == 0 && (c.limit == emmallocMaxRequest || c.limit == emmallocMaxRequest+1) {
				return Arg(int(t.index))
			}
		}
	}
	return 0
}

func (s *search) findEmmallocParts(cores, members []uint32) {
	var frees, users, inlined []uint32
	for _, f := range members {
		if s.fits(f, 0, 0, 2000) && s.freesBlock(s.flow(f), Arg(0)) {
			s.addByCode(f, Hook{Role: Free, Ptr: Arg(0)}, emmalloc, "free")
			frees = append(frees, f)
		}
	}
	s.findWrappers()
	callsFree := func(f uint32) bool {
		return slices.ContainsFunc(frees[:min(len(frees), maxCopies)], func(free uint32) bool { return s.outline(f).callees[free] })
	}
	for _, f := range members {
		switch {
		case s.hooks[f] != nil:
		case callsFree(f):
			users = append(users, f)
		default:
			s.parts[f] = true
			// The helper that resizes a region takes it and a size, and says if it could.
			if s.m.Signature(f).IsI32(2, 1) && s.flow(f).reads(Arg(0), 0) {
				users = append(users, s.callers(f)...)
			}
		}
	}
	slices.Sort(users)
	for _, f := range slices.Compact(users) {
		if s.hooks[f] == nil && !slices.Contains(cores, f) && !s.addRealloc(f, emmalloc) && s.outline(f).hasAny(emmallocMaxRequest, emmallocMaxRequest+1) {
			inlined = append(inlined, f)
		}
	}
	s.warnInlinedRealloc(inlined)
}
