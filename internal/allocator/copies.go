package allocator

import (
	"maps"
	"slices"

	"github.com/heapsample/heapsample/internal/dataflow"
)

// The name of a function outlives its inlining into most of its callers. This file finds
// the copies of an allocator that is known by name only. A copy does one of two things
// that the program has no business doing: it writes the allocator's variables, or it
// calls one of the allocator's helpers.

// maxChecked bounds the hooks whose copies are looked for.
const maxChecked = 64

// checkNamed warns of the functions that hold a copy of a hook.
func (s *search) checkNamed() {
	var allocators, freers []*match
	family := libc
	for _, h := range s.matches() {
		switch {
		case h.byCode || h.family == user || h.family == zig || h.Forwards || len(allocators)+len(freers) == maxChecked:
			continue
		case h.Role == Free && s.doesNothing(h):
			s.warnEmptyFree(h)
		case h.Role == Free:
			freers = append(freers, h)
		case s.ownBlocks(h):
			allocators = append(allocators, h)
		default:
			continue
		}
		if h.family == rust {
			family = rust
		}
	}
	own := s.below(slices.Concat(allocators, freers))
	freeing := s.entrances(append(s.writers(freers), s.helperCallers(freers, own)...), own)
	allocating := s.entrances(append(s.writers(allocators), s.workerCallers(allocators, own)...), own)
	// Both sides write the same lists, so a function that seems to free may allocate.
	s.suspect(freeing, "parts of the allocator seem to be inlined into %s, so blocks that are freed there stay live in the figures, "+
		"and any allocated there are missing; %s",
		s.remedy(family))
	s.suspect(slices.DeleteFunc(allocating, func(f uint32) bool { return slices.Contains(freeing, f) }),
		"the allocator seems to be inlined into %s, so blocks that are allocated there are not counted; %s", s.remedy(family))
	s.checkUncalled(len(freeing)+len(allocating) > 0)
}

// entrances returns the functions that do the allocator's work with no hook above them.
// For one of the allocator's own, those are its callers from outside.
func (s *search) entrances(functions []uint32, own map[uint32]bool) (found []uint32) {
	seen := map[uint32]bool{}
	for ; len(functions) > 0; functions = functions[1:] {
		switch f := functions[0]; {
		case seen[f] || s.inside(f, maxHelperDepth):
		case own[f]:
			functions = append(functions, s.Callers(f)...)
		default:
			found = append(found, f)
		}
		seen[functions[0]] = true
	}
	return found
}

// doesNothing reports whether a hook has no effect.
func (s *search) doesNothing(h *match) bool {
	fl := s.Flow(h.Func)
	return fl.Whole && !fl.Writes && len(fl.Calls) == 0 && !fl.Diverges
}

// warnEmptyFree deals with a free that does nothing, as in a bump allocator. Its copies
// leave no trace. C keeps its calls from another file, and in a module without a stack
// pointer no compiler has had a say.
func (s *search) warnEmptyFree(h *match) {
	if h.family == rust || len(s.Callers(h.Func)) == 0 && s.findStackPointer() != 0 {
		s.warn("%s does nothing, so the compiler may have dropped its calls, and freed blocks then stay live in the figures; "+
			"for exact figures, have it write a volatile variable, and keep it from being inlined",
			s.list([]uint32{h.Func}))
	}
}

// helperCallers returns the callers of the helpers to which frees pass their block, as
// mimalloc's does when the block is another thread's.
func (s *search) helperCallers(freers []*match, own map[uint32]bool) (found []uint32) {
	for _, h := range freers {
		for _, c := range s.Flow(h.Func).Calls {
			// Unlike memset, such a helper has no result.
			if c.Passes(h.Ptr) != 0 && s.isWorker(c) && len(s.m.Signature(c.Callee).Results) == 0 && !s.handsOn(h) && s.links(c.Callee, c.Passes(h.Ptr)) {
				found = append(found, s.Callers(c.Callee)...)
			}
		}
	}
	return slices.DeleteFunc(found, func(f uint32) bool { return own[f] })
}

// links reports whether a function stores the address of a block, as one does that puts it on a list.
func (s *search) links(f uint32, block Param) bool {
	return slices.ContainsFunc(s.Flow(f).HeapStores(), func(st dataflow.Store) bool { return st.Value.Param(0) == block })
}

// isWorker reports whether a call goes to a function of the module that has no hook, and
// that does more than compute.
func (s *search) isWorker(c dataflow.Call) bool {
	if c.Indirect || s.isHook(c.Callee) || s.Imported(c.Callee) || s.Aborts(c) {
		return false
	}
	fl := s.Flow(c.Callee)
	return !fl.Whole || fl.Writes || len(fl.Calls) > 0
}

// workerCallers returns the functions that take blocks from where the hooks take theirs.
// It leaves out the allocator's own, which allocate for its bookkeeping, and looks
// through those that only pass a block on.
func (s *search) workerCallers(allocators []*match, own map[uint32]bool) (found []uint32) {
	var workers []uint32
	for _, h := range allocators {
		fl := s.Flow(h.Func)
		// Unoptimised code passes the size through its frame.
		isSize := func(v dataflow.Value) bool {
			return v.DependsOn(h.Size) || slices.Contains(v.Terms, dataflow.Term{Index: dataflow.OfFrame})
		}
		for _, t := range fl.Returns.Terms {
			if c, ok := s.origin(fl, t); ok && s.isWorker(c) && slices.ContainsFunc(c.Args, isSize) && !slices.Contains(workers, c.Callee) {
				workers = append(workers, c.Callee)
			}
		}
	}
	for i := 0; i < len(workers) && i < maxChecked; i++ {
		for _, f := range s.Callers(workers[i]) {
			if !own[f] {
				found = append(found, f)
			} else if !s.isHook(f) && !slices.Contains(workers, f) && s.passesOn(f, workers[i]) {
				workers = append(workers, f)
			}
		}
	}
	return found
}

// passesOn reports whether f asks a worker for a size that it was given, and returns the block.
func (s *search) passesOn(f, worker uint32) bool {
	fl := s.Flow(f)
	return !fl.Whole || slices.ContainsFunc(fl.Returns.Terms, func(t dataflow.Term) bool {
		c, ok := s.origin(fl, t)
		return ok && !c.Indirect && c.Callee == worker && slices.ContainsFunc(c.Args, func(v dataflow.Value) bool { return v.From != 0 })
	})
}

// below returns the hooks and all that they call directly, short of a panic or an abort.
func (s *search) below(hooks []*match) map[uint32]bool {
	reached := map[uint32]bool{}
	var queue []uint32
	for _, h := range hooks {
		queue = append(queue, h.Func)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		f := queue[0]
		if reached[f] {
			continue
		}
		reached[f] = true
		if !s.Flow(f).Whole {
			queue = slices.AppendSeq(queue, maps.Keys(s.Outline(f).Callees))
		}
		for _, c := range s.ReturningCalls(s.Flow(f)) {
			if !c.Indirect {
				queue = append(queue, c.Callee)
			}
		}
	}
	return reached
}
