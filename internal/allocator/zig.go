package allocator

import (
	"slices"
	"strings"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// zigMethods are those of std.heap.WasmAllocator, which is also the page allocator
// under Zig's arenas and its debug allocator. They take a context first and a
// return address last, and a slice is two parameters.
var zigMethods = map[string]known{
	"alloc":  allocator(Malloc, 4, 1),
	"resize": {Hook: Hook{Role: Realloc, Ptr: Arg(1), Size: Arg(4), Result: InPlace, Tentative: true}, params: 6},
	"remap":  {Hook: Hook{Role: Realloc, Ptr: Arg(1), Size: Arg(4), Tentative: true}, params: 6},
	"free":   freer(5, 1),
}

const zig = "Zig"

func findZig(s *search) {
	for f, name := range s.names {
		method, inAllocator := strings.CutPrefix(name, "heap.WasmAllocator.")
		k, ok := zigMethods[method]
		if !inAllocator || !ok {
			continue
		}
		// Debug builds pass an error trace before all else.
		if len(s.m.Signature(uint32(f)).Params) == k.params+1 {
			k.params++
			for _, p := range []*Param{&k.Ptr, &k.Size} {
				if *p != 0 {
					*p++
				}
			}
		}
		s.addKnown(uint32(f), k, zig, "name")
	}
	for _, h := range s.matches() {
		if h.family == zig && h.Result == InPlace {
			s.checkZigResize(h)
		}
	}
	if i := slices.IndexFunc(s.matches(), func(h *match) bool { return h.family == zig && h.Role == Malloc }); i >= 0 {
		s.checkZigCopies(s.matches()[i])
	}
}

// checkZigResize withdraws resize where the compiler calls it directly. It needs
// only the lengths, so such a call passes rubbish for the address.
func (s *search) checkZigResize(h *match) {
	ptr, _ := h.Ptr.Index()
	for r := s.m.Instrs(h.Func); r.Next(); {
		if r.Op >= wasmbin.LocalGet && r.Op <= wasmbin.LocalTee && r.A == int64(ptr) {
			if r.Op == wasmbin.LocalGet {
				return
			}
			break
		}
	}
	if direct := s.outsiders(s.callers(h.Func)); len(direct) > 0 {
		s.doubt(h.Func, h.Role, "it is called without the block's address")
		s.warn("Zig's resize is called without an address in %s, so a block that is resized without moving may keep its old size in the figures; build with -O Debug for exact figures",
			list(direct))
	}
}

// zigListBytes is the length of the allocator's shortest array: a word for each
// size class.
const zigListBytes = 13 * 4

// checkZigCopies warns of functions that write the allocator's arrays themselves.
// ReleaseFast inlines free into most of its callers.
func (s *search) checkZigCopies(alloc *match) {
	// alloc pops a block off a free list, or moves the end of the used part of a page.
	var lists, ends []int32
	for _, f := range s.filter(func(f uint32) bool { return f == alloc.Func || s.names[f] == "heap.WasmAllocator.allocBigPages" }) {
		for _, st := range s.flow(f).stores {
			if base := staticStores(&flow{stores: []store{st}}); st.value.from == 0 {
				lists = append(lists, base...)
			} else {
				ends = append(ends, base...)
			}
		}
	}
	if len(lists)+len(ends) > maxCopies {
		return
	}
	var freeing, allocating []uint32
	for _, f := range s.outsiders(s.filter(func(f uint32) bool { return s.refersTo(f, lists) })) {
		if !s.flow(f).whole || len(s.writesTo(f, lists)) > 0 {
			freeing = append(freeing, f)
		}
		if len(s.writesTo(f, ends)) > 0 {
			allocating = append(allocating, f)
		}
	}
	const remedy = "build with -O Debug for exact figures, or try ReleaseSafe"
	if len(freeing) > 0 {
		s.warn("Zig's free is inlined into %s, so blocks that are freed there stay live in the figures; %s", list(freeing), remedy)
	}
	if len(allocating) > 0 {
		s.warn("Zig's alloc is inlined into %s, so blocks that are allocated there are not counted; %s", list(allocating), remedy)
	}
}

func inZigArray(address int32, arrays []int32) bool {
	return slices.ContainsFunc(arrays, func(base int32) bool { return address >= base && address-base < zigListBytes })
}

// refersTo reports whether a function has the address of a place in the arrays.
func (s *search) refersTo(f uint32, arrays []int32) bool {
	for r := s.m.Instrs(f); r.Next(); {
		if (r.Op == wasmbin.I32Const || r.Op == wasmbin.I32Store) && inZigArray(int32(r.A), arrays) {
			return true
		}
	}
	return false
}

// writesTo returns a function's stores to the arrays. An index has to be a size
// class, or a loop that counts up to the end of a neighbouring array would pass.
func (s *search) writesTo(f uint32, arrays []int32) (found []store) {
	for _, st := range s.flow(f).stores {
		if st.address.all(func(t term) bool {
			return inZigArray(t.offset, arrays) && (t.source == constant || st.address.from&fromLog != 0)
		}) {
			found = append(found, st)
		}
	}
	return found
}
