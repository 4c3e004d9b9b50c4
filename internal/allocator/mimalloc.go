package allocator

import (
	"maps"
	"slices"
	"strings"
)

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
	if len(s.hooks) > before || !s.hasText(mimallocText) {
		return
	}
	s.unnamedMimalloc = true
	for _, h := range s.matches() {
		if h.family == emmalloc {
			s.doubt(h.Func, h.Role, "emmalloc only supplies segments to mimalloc, which is recognised by name alone")
		}
	}
}

const mimallocText = "mimalloc: warning: "

// checkMimalloc deals with a mimalloc that lacks its own names. It may be the module's
// malloc, and so be probed under libc's names. Or it is a second allocator, as in Python,
// which is of concern only to a run that uses it.
func (s *search) checkMimalloc() {
	if !s.unnamedMimalloc {
		return
	}
	const effect = "so the figures hold its segments, or nothing, in place of its blocks; keep the module's names, give them with --symbols, or have the program use malloc"
	slowPaths := s.mimallocSlowPaths()
	if len(slowPaths) == 0 {
		s.warn("the module has mimalloc, which is recognised by name alone, " + effect)
		return
	}
	own := s.below(s.matches())
	if slices.ContainsFunc(slowPaths, func(f uint32) bool { return own[f] }) {
		// The emmalloc from which it takes its segments serves nothing else.
		s.holders = slices.DeleteFunc(s.holders, func(f uint32) bool { return own[f] })
		maps.DeleteFunc(s.doubtful, func(f uint32, _ Hook) bool { return own[f] })
		return
	}
	s.suspect(slowPaths, "mimalloc allocates in %s, and is recognised by name alone, "+effect)
}

// mimallocSlowPaths returns the functions that mimalloc's entry points call when the page
// for a size has no free block. A first allocation always goes there.
func (s *search) mimallocSlowPaths() (found []uint32) {
	const largestSmall, most = 512, 300 // bytes of a block, and of code
	for _, f := range s.filter(func(f uint32) bool {
		return s.fits(f, 1, 0, most) && s.mentions(f, largestSmall, largestSmall+1)
	}) {
		fl := s.flow(f)
		size := fl.compared(largestSmall, largestSmall+1)
		// The fast path rounds the size up to words, takes a block and counts it as used.
		rounds := slices.Contains(fl.sums, term{parameter, int32(size - 1), 3})
		counts := slices.ContainsFunc(fl.stores, func(st store) bool { return st.value.has(opaque, 1) })
		if !rounds || !counts || !fl.returns.has(opaque, 0) {
			continue
		}
		for i, c := range fl.calls {
			if !c.indirect && c.passes(size) != 0 && slices.Contains(fl.returns.terms, term{source: result, index: int32(i)}) {
				found = append(found, c.callee)
			}
		}
	}
	return found
}
