package allocator

import "strings"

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
}
