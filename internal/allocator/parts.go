package allocator

import "slices"

// This file has the rules that dlmalloc and emmalloc share. Both keep a block's
// size in the word before it.

// maxPart is the most bytes of code in any part but dlmalloc's malloc, with room
// for what Asyncify adds.
const maxPart = 12000

// freesBlock reports whether f starts on p by reading its size, and goes on to its
// neighbour's. free may have been inlined into a function that does not always
// call it, so nothing may be tested first but p itself, and a lock.
func (s *search) freesBlock(f uint32, p Param) bool {
	fl := s.flow(f)
	first := slices.IndexFunc(fl.loads, func(address value) bool { return address.dependsOn(p) })
	if first < 0 || fl.loads[first].param(sizeWord) != p || !fl.reads(p, 2*sizeWord) {
		return false
	}
	locks := s.m.Memory != nil && s.m.Memory.Shared
	return !slices.ContainsFunc(fl.guards, func(g guard) bool {
		return g.loads <= first && g.condition.from != 1<<(p-1) && (g.condition.from != 0 || !locks)
	})
}

// heapStores returns the stores of a function that are not to its own frame.
func heapStores(fl *flow) []store {
	return slices.DeleteFunc(slices.Clone(fl.stores), func(st store) bool { return st.address.inFrame() })
}

// aborts reports whether a call is to a panic, an abort or the like.
func (s *search) aborts(c call) bool { return c.fatal || !c.indirect && s.flow(c.callee).diverges }

// returningCalls returns a function's calls, without those that abort.
func (s *search) returningCalls(fl *flow) []call {
	return slices.DeleteFunc(slices.Clone(fl.calls), s.aborts)
}

// request returns the size that a call asks an allocating hook for.
func (s *search) request(c call) value { return c.arg(s.target(c).Size) }

// origin returns the call whose result a term is. It sees through memcpy and
// memset, which compilers know to return their first argument.
func (s *search) origin(fl *flow, t term) (call, bool) {
	if t.source != result {
		return call{}, false
	}
	c := fl.calls[t.index]
	if s.target(c).Role == "" && len(c.args) == 3 {
		for _, first := range c.args[0].terms {
			if first.source == result && first.offset == 0 && s.target(fl.calls[first.index]).Role.Allocates() {
				return fl.calls[first.index], true
			}
		}
	}
	return c, true
}

// allocatesAside reports whether f calls a function, not of the allocator, that
// calls the allocator. A hook on f would hide those blocks.
func (s *search) allocatesAside(f uint32) bool {
	for callee := range s.outline(f).callees {
		if s.hooks[callee] == nil && !s.parts[callee] && !s.flow(callee).diverges && s.callsAllocator(callee) {
			return true
		}
	}
	return false
}

func (s *search) callsAllocator(f uint32) bool {
	for callee := range s.outline(f).callees {
		if h := s.hooks[callee]; h != nil && callee != f && h.Role.Allocates() {
			return true
		}
	}
	return false
}

// addRealloc recognises a function that reaches into the block at one parameter,
// asks malloc for the size in another, and returns the old block or the new.
func (s *search) addRealloc(f uint32, family string) bool {
	if !s.fits(f, 1, 40, maxPart) {
		return false
	}
	fl, h := s.flow(f), Hook{Role: Realloc}
	for p := Arg(0); p <= Arg(len(s.m.Signature(f).Params)-1); p++ {
		if fl.reads(p, sizeWord) {
			h.Ptr = p
		}
	}
	for _, c := range fl.calls {
		if p := s.request(c).param(0); p != 0 {
			h.Size = p
		}
	}
	if h.Size == 0 { // emmalloc rounds the size after it has checked it
		h.Size = fl.compared(emmallocLimits[0], emmallocLimits[1])
	}
	stray := slices.ContainsFunc(fl.calls, func(c call) bool {
		return s.target(c).Role.Allocates() && !s.request(c).dependsOn(h.Size)
	})
	isBlock := func(t term) bool {
		if c, ok := s.origin(fl, t); ok {
			return t.offset == 0 && s.target(c).Role.Allocates() || t.offset == chunkToMem && s.parts[c.callee]
		}
		return t.offset == 0 && t.source == parameter && Arg(int(t.index)) == h.Ptr || t.offset == chunkToMem && t.source != parameter
	}
	if h.Ptr == 0 || h.Size == 0 || h.Ptr == h.Size || stray || !fl.returns.all(isBlock) || s.allocatesAside(f) {
		return false
	}
	s.addByCode(f, h, family, "realloc")
	return true
}

// addHolder reports a function that has a malloc's code in it, and more besides.
func (s *search) addHolder(f uint32, malloc string) {
	s.doubt(f, Malloc, malloc+" is inlined into it")
	s.holders = append(s.holders, f)
}
