package allocator

import "strings"

// mimalloc copies its fast path into each entry point, so each needs a probe.
// The names lack their "mi_".
var mimallocNames = map[string]known{
	"malloc": allocator(Malloc, 1, 0), "malloc_small": allocator(Malloc, 1, 0), "mallocn": counted(2, 0, 1),
	"zalloc": allocator(Calloc, 1, 0), "zalloc_small": allocator(Calloc, 1, 0), "calloc": counted(2, 0, 1),
	"new": allocator(Malloc, 1, 0), "new_nothrow": allocator(Malloc, 1, 0), "new_n": counted(2, 0, 1),
	"new_aligned": allocator(Memalign, 2, 0), "new_aligned_nothrow": allocator(Memalign, 2, 0),
	"malloc_aligned": allocator(Memalign, 2, 0), "malloc_aligned_at": allocator(Memalign, 3, 0),
	"zalloc_aligned": allocator(Memalign, 2, 0), "zalloc_aligned_at": allocator(Memalign, 3, 0), "calloc_aligned": counted(3, 0, 1),
	"memalign": allocator(Memalign, 2, 1), "aligned_alloc": allocator(Memalign, 2, 1), "posix_memalign": posixMemalign,
	"realloc": resizer(2, 0, 1), "reallocf": resizer(2, 0, 1), "rezalloc": resizer(2, 0, 1),
	"realloc_aligned": resizer(3, 0, 1), "realloc_aligned_at": resizer(4, 0, 1),
	"heap_malloc": allocator(Malloc, 2, 1), "heap_malloc_small": allocator(Malloc, 2, 1), "heap_zalloc": allocator(Calloc, 2, 1),
	"heap_calloc": counted(3, 1, 2), "heap_malloc_aligned": allocator(Memalign, 3, 1), "heap_zalloc_aligned": allocator(Memalign, 3, 1),
	"heap_realloc": resizer(3, 1, 2), "heap_reallocf": resizer(3, 1, 2), "heap_realloc_aligned": resizer(4, 1, 2),
	"free": freer(1, 0), "cfree": freer(1, 0), "free_size": freer(2, 0), "free_aligned": freer(2, 0), "free_size_aligned": freer(3, 0),
	// Under Emscripten, this takes mimalloc's segments from emmalloc.
	"_prim_alloc": {Hook: Hook{Role: Ignore}},
}

func findMimalloc(s *search) {
	before := len(s.hooks)
	s.addNamed(libc, mimallocNames, func(name string) string {
		if name == "_mi_prim_alloc" {
			return "_prim_alloc"
		}
		if rest, ok := strings.CutPrefix(name, "mi_"); ok {
			return rest
		}
		return ""
	})
	if len(s.hooks) > before || !s.hasText("mimalloc: warning: ") {
		return
	}
	for _, h := range s.matches() {
		if h.family == emmalloc {
			s.doubt(h.Func, h.Role, "emmalloc only supplies segments to mimalloc, which is recognised by name alone")
		}
	}
	s.warn("the module has mimalloc, which is recognised by name alone, so blocks from it may be missing; build with names")
}
