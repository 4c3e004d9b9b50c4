package allocator

import (
	"slices"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// Wizer, Javy, wasm-ctor-eval and emcc -sEVAL_CTORS run a part of a program when it is
// built, and save its memory as data. No probe saw the blocks in that memory. This
// file looks for data where no linker puts any, whatever the allocator.

func (s *search) dataHoldsHeap(stackPointer Global) bool {
	var start, end int64 = 1 << 32, 0
	for _, d := range s.m.Data {
		if d.Placed && len(d.Bytes) > 0 {
			start, end = min(start, int64(d.Address)), max(end, int64(d.Address)+int64(len(d.Bytes)))
		}
	}
	if base, ok := HeapBase(s.m); ok {
		return end > base
	}
	// A linker puts all the data below the stack, or all of it above. A run leaves
	// blocks above, or used stack below.
	if i, ok := stackPointer.Index(); ok && s.m.Globals[i].Known {
		if top := int64(uint32(s.m.Globals[i].Value)); start < top && top < end {
			return true
		}
	}
	return s.zigListsFilled()
}

// HeapBase returns the address at which a module says that its heap begins.
func HeapBase(m *wasmbin.Module) (address int64, ok bool) {
	exported, isExported := m.Export(wasmbin.KindGlobal, "__heap_base")
	for i, g := range m.Globals {
		named := g.Name == "__heap_base" || g.Name == "~lib/memory/__heap_base" || isExported && uint32(i) == exported
		if address = int64(uint32(g.Value)); named && g.Known && g.Type == wasmbin.I32 && address > 0 && address <= m.Memory.InitialSize() {
			return address, true
		}
	}
	return 0, false
}

// zigListsFilled reports whether Zig's allocator has been used. Its arrays start as zeros.
func (s *search) zigListsFilled() bool {
	for _, h := range s.matches() {
		if h.family == zig && h.Role == Malloc &&
			slices.ContainsFunc(s.Flow(h.Func).StaticStores(), func(array int32) bool { return s.holdsData(int64(array), zigListBytes) }) {
			return true
		}
	}
	return false
}

// holdsData reports whether any byte in a range of memory starts as other than zero.
func (s *search) holdsData(address, size int64) bool {
	return slices.ContainsFunc(s.m.Data, func(d wasmbin.Segment) bool {
		from, to := max(0, address-int64(d.Address)), min(int64(len(d.Bytes)), address+size-int64(d.Address))
		return d.Placed && from < to && slices.ContainsFunc(d.Bytes[from:to], func(b byte) bool { return b != 0 })
	})
}
