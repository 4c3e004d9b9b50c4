package allocator

import (
	"maps"
	"slices"
	"strings"

	"github.com/heapsample/heapsample/internal/dataflow"
)

// mimalloc copies its fast path into each entry point, so each needs a probe.
// The names lack their "mi_".
var mimallocNames = map[string]namedHook{
	"malloc": allocating(Malloc, 1, 0), "malloc_small": allocating(Malloc, 1, 0), "mallocn": counting(2, 0, 1),
	"zalloc": allocating(Calloc, 1, 0), "zalloc_small": allocating(Calloc, 1, 0), "calloc": counting(2, 0, 1),
	"new": allocating(Malloc, 1, 0), "new_nothrow": allocating(Malloc, 1, 0), "new_n": counting(2, 0, 1),
	"new_aligned": allocating(Memalign, 2, 0), "new_aligned_nothrow": allocating(Memalign, 2, 0),
	"malloc_aligned": allocating(Memalign, 2, 0), "malloc_aligned_at": allocating(Memalign, 3, 0),
	"zalloc_aligned": allocating(Memalign, 2, 0), "zalloc_aligned_at": allocating(Memalign, 3, 0), "calloc_aligned": counting(3, 0, 1),
	"memalign": allocating(Memalign, 2, 1), "aligned_alloc": allocating(Memalign, 2, 1), "posix_memalign": posixMemalign,
	"realloc": resizing(2, 0, 1), "reallocf": resizing(2, 0, 1), "rezalloc": resizing(2, 0, 1),
	"realloc_aligned": resizing(3, 0, 1), "realloc_aligned_at": resizing(4, 0, 1),
	"heap_malloc": allocating(Malloc, 2, 1), "heap_malloc_small": allocating(Malloc, 2, 1), "heap_zalloc": allocating(Calloc, 2, 1),
	"heap_calloc": counting(3, 1, 2), "heap_malloc_aligned": allocating(Memalign, 3, 1), "heap_zalloc_aligned": allocating(Memalign, 3, 1),
	"heap_realloc": resizing(3, 1, 2), "heap_reallocf": resizing(3, 1, 2), "heap_realloc_aligned": resizing(4, 1, 2),
	"free": freeing(1, 0), "cfree": freeing(1, 0), "free_size": freeing(2, 0), "free_aligned": freeing(2, 0), "free_size_aligned": freeing(3, 0),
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
	s.hasMimalloc = s.HasText("mimalloc: warning: ")
	if len(s.hooks) > before || !s.hasMimalloc {
		return
	}
	s.unnamedMimalloc = true
	for _, h := range s.matches() {
		if h.family == emmalloc {
			s.doubt(h.Func, h.Role, "emmalloc only supplies segments to mimalloc, which is recognised by name alone")
		}
	}
}

// checkMimalloc deals with a mimalloc that lacks its own names. It may be the module's
// malloc, and so be probed under libc's names. Or it is a second allocator, as in Python,
// which is of concern only to a run that uses it.
func (s *search) checkMimalloc() {
	if !s.unnamedMimalloc {
		return
	}
	const effect = "so the figures hold its segments, or nothing, in place of its blocks; " +
		"keep the module's names, give them with --symbols, or have the program use malloc"
	slowPaths := s.mimallocSlowPaths()
	if len(slowPaths) == 0 {
		s.warn("the module has mimalloc, which is recognised by name alone, " + effect)
		return
	}
	own := s.below(s.matches())
	if slices.ContainsFunc(slowPaths, func(f uint32) bool { return own[f] }) {
		// The emmalloc from which it takes its segments serves nothing else.
		s.inlinedMalloc = slices.DeleteFunc(s.inlinedMalloc, func(f uint32) bool { return own[f] })
		maps.DeleteFunc(s.doubtful, func(f uint32, _ Hook) bool { return own[f] })
		return
	}
	s.suspect(slowPaths, "mimalloc allocates in %s, and is recognised by name alone, "+effect)
}

// mimallocSlowPaths returns the functions that mimalloc's entry points call when the page
// for a size has no free block. A first allocation always goes there.
func (s *search) mimallocSlowPaths() (found []uint32) {
	const largestSmall, most = 512, 300 // bytes of a block, and of code
	for _, f := range s.Filter(func(f uint32) bool {
		return s.Fits(f, 1, 0, most) && s.Mentions(f, largestSmall, largestSmall+1)
	}) {
		fl := s.Flow(f)
		size := fl.Compared(largestSmall, largestSmall+1)
		// The fast path rounds the size up to words, takes a block and counts it as used.
		rounds := slices.Contains(fl.Sums, dataflow.Term{Source: dataflow.Parameter, Index: int32(size - 1), Offset: 3})
		counts := slices.ContainsFunc(fl.Stores, func(st dataflow.Store) bool { return st.Value.Has(dataflow.Opaque, 1) })
		if !rounds || !counts || !fl.Returns.Has(dataflow.Opaque, 0) {
			continue
		}
		for i, c := range fl.Calls {
			if !c.Indirect && c.Passes(size) != 0 && slices.Contains(fl.Returns.Terms, dataflow.Term{Source: dataflow.Result, Index: int32(i)}) {
				found = append(found, c.Callee)
			}
		}
	}
	return found
}
