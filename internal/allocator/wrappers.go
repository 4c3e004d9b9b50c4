package allocator

import (
	"slices"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

const maxThunk = 24 // bytes

// findWrappers recognises the library's thin functions around an allocator in a
// module without names. They need no probe, but left in the stacks they would get
// the bytes that belong to their callers.
func (s *search) findWrappers() {
	for queue := s.matches(); len(queue) > 0; queue = queue[1:] {
		inner := queue[0]
		for _, f := range s.mayCall[inner.Func] {
			if s.hooks[f] != nil || s.hasName[f] || !s.fits(f, len(s.m.Signature(inner.Func).Results), 0, 600) {
				continue
			}
			if h, what := s.wrapper(f, inner); what != "" {
				h.Forwards = true
				s.add(f, match{Hook: h, family: inner.family, byCode: true}, "code of "+what)
				queue = append(queue, s.hooks[f])
			}
		}
	}
}

// wrapper says what kind of wrapper of inner f is, or "". A program's own
// "return malloc(n)" is not one: it is a site like any other.
func (s *search) wrapper(f uint32, inner *match) (h Hook, what string) {
	fl, params := s.flow(f), len(s.m.Signature(f).Params)
	i := slices.IndexFunc(fl.calls, func(c call) bool { return s.target(c) == inner })
	if i < 0 {
		return h, ""
	}
	c := fl.calls[i]
	h = Hook{Role: inner.Role, Size: c.arg(inner.Size).param(0), Ptr: c.arg(inner.Ptr).param(0)}
	thunk := len(fl.calls) == 1 && !fl.writes && len(fl.loads) == 0 && len(s.m.Funcs[f].Body) <= maxThunk
	readsHeader := slices.ContainsFunc(fl.loads, func(v value) bool { return v.has(result, sizeWord) })
	clears := fl.writes && s.outline(f).fills || slices.ContainsFunc(fl.calls, func(c call) bool {
		return len(c.args) == 3 && c.args[0].has(result, 0) && c.args[1].has(constant, 0)
	})
	size := c.arg(inner.Size)
	if h.Size == 0 && params == 2 && size.dependsOn(Arg(0)) && size.dependsOn(Arg(1)) && (readsHeader || clears && len(fl.stores) == 0) {
		h.Count, h.Size = Arg(0), Arg(1)
	}
	if out := s.storesBlock(fl); out != 0 && params == 3 {
		h.Result, h.Address = Stored, out
	}
	switch {
	case inner.Role == Ignore || inner.PtrOffset != 0 || !s.forwards(f, h):
	case h.Result == Stored && inner.Role == Memalign && len(fl.stores) == 1:
		what = "posix_memalign"
	case h.Result == Stored:
	case h.Count != 0 || readsHeader && inner.Role != Realloc:
		h.Role, what = Calloc, "calloc"
	case thunk && inner.Role == Memalign && params == 1:
		h.Role, what = Malloc, "malloc"
	case thunk && (f+1 == inner.Func || params > 1 && params == len(c.args)):
		what = "a thunk"
	case inner.Role == Memalign && len(fl.calls) == 2 && s.target(fl.calls[1-i]).Role == Malloc && !fl.writes:
		what = "a choice between malloc and memalign"
	case inner.Role == Malloc && params == 1 && size.has(constant, 1) && s.outline(f).ops[wasmbin.CallIndirect]:
		what = "operator new"
	}
	return h, what
}

// storesBlock returns the parameter through which a function stores a new block.
func (s *search) storesBlock(fl *flow) Param {
	for _, st := range fl.stores {
		if p := st.address.param(0); p != 0 && st.value.all(func(t term) bool {
			c, _ := s.origin(fl, t)
			return t.source == result && t.offset == 0 && s.target(c).Role.Allocates()
		}) {
			return p
		}
	}
	return 0
}

// forwards reports whether f, in the role that h describes, leaves all its work
// to other hooks, with the same size and the same address.
func (s *search) forwards(f uint32, h Hook) bool {
	fl := s.flow(f)
	var frees, viaMemory, served bool
	for _, c := range fl.calls {
		inner := s.target(c)
		if inner.Ptr != 0 && h.Ptr != 0 && c.arg(inner.Ptr).param(0) == h.Ptr {
			frees = true
		} else if h.Role == Free && c.passes(h.Ptr) != 0 {
			return false
		}
		if inner.Role.Allocates() {
			if inner.Func == f || inner.Result == InPlace || !s.sameSize(c, h) {
				return false
			}
			served, viaMemory = true, viaMemory || inner.Result == Stored
		}
	}
	switch {
	case h.Role == Free:
		return frees && !fl.writes && !s.outline(f).callees[f]
	case !served || h.Ptr != 0 && !frees:
		return false
	case h.Result == Stored:
		return viaMemory || s.storesBlock(fl) == h.Address
	}
	return fl.returns.all(func(t term) bool {
		c, ok := s.origin(fl, t)
		return t.offset == 0 && (ok && s.target(c).Role.Allocates() || viaMemory && t.source == opaque)
	})
}

// sameSize reports whether a call to a hook asks for the size that h was asked for.
func (s *search) sameSize(c call, h Hook) bool {
	size, count := s.request(c), c.arg(s.target(c).Count)
	if h.Count != 0 { // a product, which is checked for overflow in many ways
		return size.or(count).dependsOn(h.Size) && size.or(count).dependsOn(h.Count)
	}
	if n, _ := size.number(); n == 1 && count.terms != nil {
		size, count = count, size
	}
	n, _ := count.number()
	return h.Size != 0 && size.param(0) == h.Size && (count.terms == nil || n == 1)
}
