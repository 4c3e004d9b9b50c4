package allocator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// A known is what a name promises.
type known struct {
	Hook
	params int
	// least is how few parameters an optimiser may leave, if it is clear which
	// they are: the first stays first, and the last stays last.
	least int
	// door says that only the host calls the function, so it is of use only as a
	// way to the function that it calls.
	door bool
}

func allocator(role Role, params, size int) known {
	return known{Hook: Hook{Role: role, Size: Arg(size)}, params: params}
}

func counted(params, count, size int) known {
	return known{Hook: Hook{Role: Calloc, Count: Arg(count), Size: Arg(size)}, params: params}
}

func resizer(params, ptr, size int) known {
	return known{Hook: Hook{Role: Realloc, Ptr: Arg(ptr), Size: Arg(size)}, params: params}
}

func freer(params, ptr int) known {
	return known{Hook: Hook{Role: Free, Ptr: Arg(ptr)}, params: params}
}

// addNamed adds each function whose name, as key words it, is in a table.
func (s *search) addNamed(family string, table map[string]known, key func(name string) string) {
	for f, name := range s.names {
		if k, ok := table[key(plain(name))]; ok {
			s.addKnown(uint32(f), k, family, "name")
		}
	}
	// One function may have several exports, and a name of its own besides.
	for _, e := range s.m.Exports {
		if k, ok := table[key(e.Name)]; ok && e.Kind == wasmbin.KindFunc {
			s.addKnown(e.Index, k, family, "export")
		}
	}
}

// plain drops what linkers add to tell functions of one name apart.
func plain(name string) string {
	name, _, _ = strings.Cut(name, ".llvm.")
	if stem := strings.TrimRight(name, "0123456789"); len(stem) < len(name) && strings.HasSuffix(stem, ".") {
		return stem[:len(stem)-1]
	}
	return name
}

// addKnown checks a function against what its name promises.
func (s *search) addKnown(f uint32, k known, family, evidence string) {
	if s.imported(f) {
		evidence = "import"
	} else if !s.hasName[f] {
		evidence = "export"
	}
	if h := s.hooks[f]; h != nil {
		if h.byCode && strings.HasPrefix(h.Evidence, "code") {
			h.Evidence = evidence + ", " + h.Evidence
		}
		return
	}
	if _, doubted := s.doubtful[f]; doubted && !slices.Contains(s.holders, f) || s.parts[f] && k.Role != Free && k.Role != Realloc {
		return
	}
	h, fits := k.fit(s.m.Signature(f))
	fl := s.flow(f)
	switch {
	case h.Role == Ignore:
		s.add(f, match{Hook: h, family: family}, evidence)
	case !fits:
		s.misfits = append(s.misfits, misfit{f, k.Role, family, evidence})
	case k.door:
		if !s.descend(f, match{Hook: h, family: family}) && h.Role == Malloc {
			s.doubt(f, h.Role, "only the host calls it, and it does not lead to a function that the module allocates with")
		}
	case h.Role.Allocates() && h.Result == Returned && fl.whole && !h.Tentative && !couldAllocate(fl):
		s.doubt(f, h.Role, "it has the name, but hands out no memory")
	default:
		s.add(f, match{Hook: h, family: family}, evidence)
	}
}

// fit returns the hook for a function of that signature, if it is one.
func (k known) fit(signature wasmbin.FuncType) (Hook, bool) {
	h, params, results := k.Hook, len(signature.Params), 1
	if h.Role == Free {
		results = 0
	}
	if k.least > 0 && params >= k.least && params < k.params {
		h.Size = min(h.Size, Arg(params-1))
		return h, signature.IsI32(params, results)
	}
	return h, signature.IsI32(k.params, results)
}

func couldAllocate(fl *flow) bool {
	return (fl.writes || len(fl.calls) > 0) &&
		slices.ContainsFunc(fl.returns.terms, func(t term) bool { return t.source == opaque || t.source == result })
}

// A misfit has an allocator's name and another signature.
type misfit struct {
	f                uint32
	role             Role
	family, evidence string
}

// settleNamed decides which of the functions found by name need a probe.
func (s *search) settleNamed() {
	// realloc goes first: malloc and free may be written in terms of what it calls.
	queue := slices.DeleteFunc(s.matches(), func(h *match) bool { return h.byCode || h.Role == Ignore })
	for _, resizes := range []bool{true, false} {
		for _, h := range queue {
			if (h.Role == Realloc) == resizes {
				s.descend(h.Func, *h)
			}
		}
	}
	for _, m := range s.misfits {
		s.addMisfit(m)
	}
	for _, h := range s.matches() {
		if !h.byCode && s.shiftsAddress(h) {
			delete(s.hooks, h.Func)
		}
	}
	for _, h := range s.matches() {
		h.Forwards = h.Forwards || !h.byCode && s.forwards(h.Func, h.Hook) && !s.calledBack(h.Func)
	}
}

// calledBack reports whether a hook that f calls also calls f, so that each could
// seem to leave the work to the other.
func (s *search) calledBack(f uint32) bool {
	return slices.ContainsFunc(s.flow(f).calls, func(c call) bool { return s.target(c).Forwards && s.outline(c.callee).callees[f] })
}

// descend hooks the function to which f hands all its work, and so on down, since
// an optimiser lets other callers go there directly. It reports whether f has one.
func (s *search) descend(f uint32, h match) bool {
	fl := s.flow(f)
	var next []call
	for i, c := range fl.calls {
		delivers := slices.Contains(fl.returns.terms, term{source: result, index: int32(i)})
		if h.Role == Free && c.passes(h.Ptr) != 0 && !s.aborts(c) || h.Role != Free && delivers {
			next = append(next, c)
		}
	}
	if len(next) != 1 || next[0].indirect || h.Result != Returned && h.Result != Stored ||
		h.Role == Free && fl.writes && !s.leavesFreeingTo(next[0].callee, fl, h.Ptr) {
		return false
	}
	c, inner := next[0], h
	inner.Size, inner.Count, inner.Ptr = c.passes(h.Size), c.passes(h.Count), c.passes(h.Ptr)
	inner.Address = c.passes(h.Address)
	if s.hooks[c.callee] != nil {
		return true
	}
	_, doubted := s.doubtful[c.callee]
	lost := (h.Size == 0) != (inner.Size == 0) || (h.Count == 0) != (inner.Count == 0) || (h.Ptr == 0) != (inner.Ptr == 0) ||
		(h.Address == 0) != (inner.Address == 0)
	if lost || doubted || h.depth == maxDescent || !s.fits(c.callee, len(s.m.Signature(f).Results), 1, wasmbin.MaxSize) {
		return false
	}
	inner.depth++
	s.add(c.callee, inner, fmt.Sprintf("does the work of #%d", f))
	s.descend(c.callee, inner)
	return true
}

const maxDescent = 4

// leavesFreeingTo reports whether a free that writes memory still leaves the block to a
// callee. It may write its frame, or statistics. The callee has to change static data, or
// it could be any function that takes an address.
func (s *search) leavesFreeingTo(callee uint32, fl *flow, ptr Param) bool {
	if slices.ContainsFunc(heapStores(fl), func(st store) bool { return st.value.or(st.address).dependsOn(ptr) }) {
		return false
	}
	return s.reaches(callee, 1, func(f uint32) bool {
		return s.isHook(f) || !s.flow(f).diverges && len(staticStores(s.flow(f))) > 0
	})
}

// addMisfit keeps a function that has lost parameters but plainly forwards.
func (s *search) addMisfit(m misfit) {
	if s.hooks[m.f] != nil {
		return
	}
	for _, c := range s.flow(m.f).calls {
		inner := s.target(c)
		h := Hook{Role: m.role, Size: s.request(c).param(0), Ptr: c.arg(inner.Ptr).param(0), Forwards: true}
		if h.Size == 0 && inner.Role.Allocates() { // a constant count is folded into the size
			h.Size, h.Count = Arg(0), Arg(0)
		}
		if inner.Role != "" && s.forwards(m.f, h) {
			h.Count = 0
			s.add(m.f, match{Hook: h, family: m.family}, m.evidence)
			return
		}
	}
	s.doubt(m.f, m.role, "it has the name, but its signature is "+s.m.Signature(m.f).String())
}

// shiftsAddress reports whether a hook puts a header before the blocks of another.
// The other is the one to probe: its free is there even if this one's is inlined.
func (s *search) shiftsAddress(h *match) bool {
	fl := s.flow(h.Func)
	return h.Result == Returned && h.Role.Allocates() && fl.returns.all(func(t term) bool {
		c, ok := s.origin(fl, t)
		return ok && t.offset > 0 && s.target(c).Role.Allocates() && s.request(c).dependsOn(h.Size)
	})
}
