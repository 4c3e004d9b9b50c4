package allocator

import (
	"slices"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// dlmalloc's memalign asks malloc for a larger block and returns an address inside
// it, so it needs a probe of its own. It often has one caller, and is inlined there.

// isAligned reports whether a value may be memalign's block: a step from a chunk
// or, with the steps folded, either malloc's block or one worked out from it.
func isAligned(v value) bool {
	return v.has(opaque, chunkToMem) || v.has(result, 0) && v.has(opaque, 0)
}

// addDlmemalign recognises a function that asks malloc for more than its size,
// and delivers an address inside what it got.
func (s *search) addDlmemalign(f, malloc uint32) bool {
	silent := s.fits(f, 0, 100, maxPart) // posix_memalign, with its status optimised away
	if !silent && !s.fits(f, 1, 100, maxPart) {
		return false
	}
	fl := s.flow(f)
	h, padded := Hook{Role: Memalign, Size: fl.compared(minRequest-1, minRequest)}, 0
	for _, c := range fl.calls {
		switch size := s.request(c); {
		case s.target(c).Role == Free:
			return false
		case !s.target(c).Role.Allocates():
		case c.callee == malloc && size.param(0) == 0:
			padded++
		case size.param(0) != h.Size:
			return false
		}
	}
	if !isAligned(fl.returns) {
		for _, st := range fl.stores {
			if p := st.address.param(0); p != 0 && isAligned(st.value) {
				h.Result, h.Address = Stored, p
			}
		}
		status := fl.returns.has(constant, 0) && fl.returns.all(func(t term) bool { return t.source == constant })
		if h.Result != Stored || !status && !silent {
			return false
		}
	}
	if padded != 1 || s.allocatesAside(f) {
		return false
	}
	if silent {
		return s.addAlignedNew(f, h)
	}
	if h.Size == 0 {
		s.suspect([]uint32{f}, "memalign has lost its size parameter in %s, so aligned blocks are counted with their padding; %s", keepApart)
	}
	s.addByCode(f, h, dlmalloc, "memalign")
	return true
}

// addAlignedNew hooks the callers of a posix_memalign that has no result to probe,
// if all they do is to return the block, as the aligned operator new does.
func (s *search) addAlignedNew(memalign uint32, inner Hook) bool {
	callers := s.callers(memalign)
	sizes := make([]Param, len(callers))
	for i, f := range callers {
		if !s.fits(f, 1, 0, 300) || len(s.flow(f).stores) > 2 || !s.flow(f).returns.all(func(t term) bool { return t == term{index: ofFrame} }) {
			return false
		}
		for _, c := range s.flow(f).calls {
			if !c.indirect && c.callee == memalign {
				sizes[i] = c.arg(inner.Size).param(0)
			}
		}
	}
	if len(callers) == 0 || slices.Contains(sizes, 0) {
		return false
	}
	for i, f := range callers {
		s.addByCode(f, Hook{Role: Memalign, Size: sizes[i]}, dlmalloc, "memalign, which it wraps")
	}
	s.parts[memalign] = true
	return true
}

// addInlinedAlignedNew recognises a function that is posix_memalign on a variable
// of its own, which it returns: the aligned operator new, or the allocator of C++
// exceptions.
func (s *search) addInlinedAlignedNew(f, malloc uint32) bool {
	const most = 2000 // bytes
	if !s.fits(f, 1, 0, most) || s.allocatesAside(f) {
		return false
	}
	fl, h := s.flow(f), Hook{Role: Memalign}
	for _, c := range fl.compares {
		for _, t := range c.value.terms { // it may round the size up to the alignment
			if t.source == parameter && t.offset == 0 && (c.limit == minRequest-1 || c.limit == minRequest) {
				h.Size = Arg(int(t.index))
			}
		}
	}
	requests, filled := 0, false
	for _, c := range fl.calls {
		if s.target(c).Role == "" {
			continue
		}
		if requests++; c.callee != malloc || !s.request(c).dependsOn(h.Size) {
			return false
		}
	}
	for _, st := range fl.stores {
		if _, isConstant := st.value.number(); st.address.inFrame() && !isConstant {
			if filled = isAligned(st.value); !filled {
				return false
			}
		}
	}
	variable := term{index: ofFrame}
	// When malloc fails, new tries again and exceptions search a pool of their own.
	loops := s.outline(f).ops[wasmbin.Loop]
	if requests != 1 || !filled || !slices.Contains(fl.returns.terms, variable) ||
		!fl.returns.all(func(t term) bool { return t == variable || loops && t.source <= constant }) {
		return false
	}
	s.addByCode(f, h, dlmalloc, "memalign, which it wraps")
	return true
}
