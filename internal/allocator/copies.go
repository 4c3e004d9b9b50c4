package allocator

import (
	"maps"
	"slices"

	"github.com/heapsample/heapsample/internal/wasmbin"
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
	s.suspect(freeing, "parts of the allocator seem to be inlined into %s, so blocks that are freed there stay live in the figures, and any allocated there are missing; %s",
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
			functions = append(functions, s.callers(f)...)
		default:
			found = append(found, f)
		}
		seen[functions[0]] = true
	}
	return found
}

// doesNothing reports whether a hook has no effect.
func (s *search) doesNothing(h *match) bool {
	fl := s.flow(h.Func)
	return fl.whole && !fl.writes && len(fl.calls) == 0 && !fl.diverges
}

// warnEmptyFree deals with a free that does nothing, as in a bump allocator. Its copies
// leave no trace. C keeps its calls from another file, and in a module without a stack
// pointer no compiler has had a say.
func (s *search) warnEmptyFree(h *match) {
	if h.family == rust || len(s.callers(h.Func)) == 0 && s.findStackPointer() != 0 {
		s.warn("%s does nothing, so the compiler may have dropped its calls, and freed blocks then stay live in the figures; for exact figures, have it write a volatile variable, and keep it from being inlined",
			s.list([]uint32{h.Func}))
	}
}

// An array is static data that a hook writes by an index. Where the compiler knows the
// index, as for a block of a constant size, a copy writes an address inside it.
type array struct{ start, stride, entries int32 }

func (a array) holds(address int32) bool {
	offset := int64(address) - int64(a.start)
	return offset >= 0 && offset < int64(a.stride)*int64(a.entries)
}

// An ownData is the static data that some hooks write.
type ownData struct {
	// addresses holds those of variables, and the start of each array.
	addresses map[int32]bool
	arrays    []array
}

func (d ownData) inArray(address int32) bool {
	return slices.ContainsFunc(d.arrays, func(a array) bool { return a.holds(address) })
}

// dataOf returns the static data that the hooks write. A free that hands its block to
// another hook may write statistics, and a copy of it is as good as a call. Only what it
// does with the block's address is of interest then.
func (s *search) dataOf(hooks []*match) ownData {
	data := ownData{addresses: map[int32]bool{}}
	for _, h := range hooks {
		handsOn := s.handsOn(h)
		for _, st := range s.flowWithSelf(h).stores {
			if handsOn && !st.value.or(st.address).dependsOn(h.Ptr) {
				continue
			}
			for _, address := range staticTargets(st) {
				_, isVariable := st.address.number()
				if !isVariable && !data.inArray(address) && len(data.arrays) < maxChecked {
					data.arrays = append(data.arrays, arrayAt(address, st.address))
				}
				data.addresses[address] = true
			}
		}
	}
	return data
}

// arrayAt estimates the extent of the array that an indexed address lies in.
func arrayAt(start int32, address value) array {
	const word, powersOfTwo, usual = 4, 32, 256
	a := array{start: start, stride: max(address.stride, word), entries: usual}
	if address.from&fromLog != 0 {
		a.entries = powersOfTwo
	}
	return a
}

// handsOn reports whether a free passes its block to another one.
func (s *search) handsOn(h *match) bool {
	return h.Role == Free && slices.ContainsFunc(s.flow(h.Func).calls, func(c call) bool {
		inner := s.target(c)
		return inner != h && inner.Role == Free && c.arg(inner.Ptr).dependsOn(h.Ptr)
	})
}

// flowWithSelf follows a hook with the static addresses that a caller passes to it, such
// as that of the object whose method it is.
func (s *search) flowWithSelf(h *match) *flow {
	callers := s.callers(h.Func)
	for _, caller := range callers[:min(len(callers), maxCopies)] {
		for _, c := range s.flow(caller).calls {
			fixed := map[int]int32{}
			for i, arg := range c.args {
				if n, ok := arg.number(); ok && n >= firstStatic && !slices.Contains([]Param{h.Ptr, h.Size, h.Count}, Arg(i)) {
					fixed[i] = n
				}
			}
			if s.target(c) == h && len(fixed) > 0 {
				return trace(s.m, h.Func, s.segfault, fixed)
			}
		}
	}
	return s.flow(h.Func)
}

// firstStatic is the lowest address at which linkers put data.
const firstStatic = 1024

// staticTargets returns the variables and arrays that a store may write. It passes over
// the store of a constant, which sets errno, takes a lock or sets things up.
func staticTargets(st store) (addresses []int32) {
	if _, isConstant := st.value.number(); isConstant {
		return nil
	}
	for _, t := range st.address.terms {
		if t.source <= constant && t.offset >= firstStatic {
			addresses = append(addresses, t.offset)
		}
	}
	return addresses
}

// staticStores returns the variables and arrays that a function writes.
func staticStores(fl *flow) (addresses []int32) {
	for _, st := range fl.stores {
		addresses = append(addresses, staticTargets(st)...)
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// writers returns the functions that write the same static data as the hooks.
func (s *search) writers(hooks []*match) []uint32 {
	data := s.dataOf(hooks)
	if len(data.addresses) == 0 {
		return nil
	}
	lowest := slices.Min(slices.Collect(maps.Keys(data.addresses)))
	isOwn := func(address int32) bool {
		return address >= lowest && (data.addresses[address] || data.inArray(address))
	}
	return s.filter(func(f uint32) bool {
		if !s.refersTo(f, isOwn) {
			return false
		}
		fl := s.flow(f)
		return !fl.whole || slices.ContainsFunc(fl.stores, func(st store) bool {
			// An array's extent is an estimate, so a write there must look like an allocator's.
			return slices.ContainsFunc(staticTargets(st), func(address int32) bool {
				return data.addresses[address] || data.inArray(address) && relinks(fl, st, address)
			})
		})
	})
}

// refersTo reports whether a function has a constant or a store's offset that passes a test.
func (s *search) refersTo(f uint32, test func(address int32) bool) bool {
	for r := s.m.Instrs(f); r.Next(); {
		if (r.Op == wasmbin.I32Const || r.Op >= wasmbin.I32Store && r.Op <= wasmbin.I64Store32) && test(int32(r.A)) {
			return true
		}
	}
	return false
}

// relinks reports whether a store to the head of a list takes the first block off it, or
// puts there a block that the old head is stored in.
func relinks(fl *flow, st store, head int32) bool {
	return st.value.path == path{head, 2} || slices.ContainsFunc(fl.stores, func(link store) bool {
		return link.value.path == path{head, 1} && link.value.has(opaque, 0) && len(staticTargets(link)) == 0 && !link.address.inFrame()
	})
}

// helperCallers returns the callers of the helpers to which frees pass their block, as
// mimalloc's does when the block is another thread's.
func (s *search) helperCallers(freers []*match, own map[uint32]bool) (found []uint32) {
	for _, h := range freers {
		for _, c := range s.flow(h.Func).calls {
			// Unlike memset, such a helper has no result.
			if c.passes(h.Ptr) != 0 && s.isWorker(c) && len(s.m.Signature(c.callee).Results) == 0 && !s.handsOn(h) && s.links(c.callee, c.passes(h.Ptr)) {
				found = append(found, s.callers(c.callee)...)
			}
		}
	}
	return slices.DeleteFunc(found, func(f uint32) bool { return own[f] })
}

// links reports whether a function stores the address of a block, as one does that puts it on a list.
func (s *search) links(f uint32, block Param) bool {
	return slices.ContainsFunc(heapStores(s.flow(f)), func(st store) bool { return st.value.param(0) == block })
}

// isWorker reports whether a call goes to a function of the module that has no hook, and
// that does more than compute.
func (s *search) isWorker(c call) bool {
	if c.indirect || s.isHook(c.callee) || s.imported(c.callee) || s.aborts(c) {
		return false
	}
	fl := s.flow(c.callee)
	return !fl.whole || fl.writes || len(fl.calls) > 0
}

// workerCallers returns the functions that take blocks from where the hooks take theirs.
// It leaves out the allocator's own, which allocate for its bookkeeping, and looks
// through those that only pass a block on.
func (s *search) workerCallers(allocators []*match, own map[uint32]bool) (found []uint32) {
	var workers []uint32
	for _, h := range allocators {
		fl := s.flow(h.Func)
		// Unoptimised code passes the size through its frame.
		isSize := func(v value) bool { return v.dependsOn(h.Size) || slices.Contains(v.terms, term{index: ofFrame}) }
		for _, t := range fl.returns.terms {
			if c, ok := s.origin(fl, t); ok && s.isWorker(c) && slices.ContainsFunc(c.args, isSize) && !slices.Contains(workers, c.callee) {
				workers = append(workers, c.callee)
			}
		}
	}
	for i := 0; i < len(workers) && i < maxChecked; i++ {
		for _, f := range s.callers(workers[i]) {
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
	fl := s.flow(f)
	return !fl.whole || slices.ContainsFunc(fl.returns.terms, func(t term) bool {
		c, ok := s.origin(fl, t)
		return ok && !c.indirect && c.callee == worker && slices.ContainsFunc(c.args, func(v value) bool { return v.from != 0 })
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
		if !s.flow(f).whole {
			queue = slices.AppendSeq(queue, maps.Keys(s.outline(f).callees))
		}
		for _, c := range s.returningCalls(s.flow(f)) {
			if !c.indirect {
				queue = append(queue, c.callee)
			}
		}
	}
	return reached
}
