package allocator

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/heapsample/heapsample/internal/tinyheap"
	"github.com/heapsample/heapsample/internal/wasmbin"
)

// A TinyCollector is TinyGo's mark-and-sweep collector.
type TinyCollector struct {
	tinyheap.Layout
	// Alloc is runtime.alloc, and Mark a function that every collection calls.
	Alloc, Mark uint32
	// Collect is runtime.runGC, or nil if that is inlined.
	Collect *uint32
}

// The newest TinyGo whose collector is understood, and the first that puts an
// object's head in its last block.
const newestTinyGo, headLastSince = 42, 42

var tinyGoVersion = regexp.MustCompile(`(?s)\x06TinyGo.(\d+)\.(\d+)[\w.-]*`)

func (s *search) findTinyGo() bool {
	version := tinyGoVersion.FindSubmatch(s.m.Custom("producers"))
	alloc, isNamed := s.named("runtime.alloc")
	_, scheduler := s.named("go_scheduler")
	if version == nil && !isNamed && !scheduler && !s.hasText("panic: runtime error") && !s.hasText("reflect: call of ") {
		return false
	}
	evidence := "name"
	if !isNamed {
		found := s.filter(s.isTinyAlloc)
		if len(found) != 1 && version == nil && !scheduler {
			return false // the text alone proves nothing
		} else if len(found) != 1 {
			s.refuse("it is built with TinyGo, and runtime.alloc cannot be found; keep its names, or pass --hook malloc=#INDEX")
			return true
		}
		alloc, evidence = found[0], "code of TinyGo's runtime.alloc"
	}
	if signature := s.m.Signature(alloc); !signature.IsI32(1, 1) && !signature.IsI32(2, 1) {
		s.refuse("it is built with TinyGo, but its runtime.alloc is %s, which is not understood; pass --hook malloc=runtime.alloc:size=N", signature)
		return true
	}
	// It traps when memory runs out, and returns 0 only as Asyncify unwinds it.
	s.add(alloc, match{Hook: Hook{Role: Malloc, Size: Arg(0), Tentative: true}, family: "TinyGo"}, evidence)
	if s.onlyBumps(alloc) {
		s.runtime.Note = noCollector
		return true
	}
	minor := -1
	if version != nil {
		major, _ := strconv.Atoi(string(version[1])) // the pattern allows only digits
		minor, _ = strconv.Atoi(string(version[2]))
		if major > 0 || minor > newestTinyGo {
			s.runtime.Unseen = "the collector of TinyGo " + string(version[0][len("\x06TinyGo."):]) + " is not understood"
			return true
		}
	}
	s.findTinyCollector(alloc, minor)
	return true
}

// isTinyAlloc recognises runtime.alloc by its two 64-bit counters, of bytes and of calls.
func (s *search) isTinyAlloc(f uint32) bool {
	if signature := s.m.Signature(f); !signature.IsI32(1, 1) && !signature.IsI32(2, 1) || len(s.mayCall[f]) < 2 {
		return false
	}
	var bytes, calls int
	var last [2]wasmbin.Instr
	for r := s.m.Instrs(f); r.Next(); last = [2]wasmbin.Instr{last[1], r.Instr} {
		if r.Op == wasmbin.I64Store && last[1].Op == wasmbin.I64Add {
			if last[0].Op == wasmbin.I64ExtendI32U {
				bytes++
			} else if last[0].Op == wasmbin.I64Const && last[0].A == 1 {
				calls++
			}
		}
	}
	return bytes > 0 && calls > 0 && s.reaches(f, 1, s.grows)
}

// onlyBumps recognises the allocator of -gc=leaking, which has no metadata to keep.
func (s *search) onlyBumps(alloc uint32) bool {
	const small = 300
	for callee := range s.outline(alloc).callees {
		if len(s.m.Funcs[callee].Body) > small && !s.flow(callee).diverges && !s.grows(callee) && s.names[callee] != "memset" {
			return false
		}
	}
	return len(s.m.Funcs[alloc].Body) < 2*small && !s.outline(alloc).ops[wasmbin.I32Store8] && s.reaches(alloc, 1, s.grows)
}

// findTinyCollector finds the bitmap in which the collector keeps the state of
// each block. The minor version is -1 if it is not known.
func (s *search) findTinyCollector(alloc uint32, minor int) {
	layout, hasLayout := s.named("runtime.calculateHeapAddresses")
	mark, hasMark := s.named("runtime.markRoots", "runtime.markRoot")
	var stored []uint32
	if hasLayout {
		for _, st := range s.flow(layout).stores {
			if address, ok := st.address.number(); ok {
				stored = append(stored, uint32(address))
			}
		}
	}
	const headAndTail = 0x11
	nibbles := hasMark && s.reaches(mark, 1, func(f uint32) bool { return s.outline(f).ops[wasmbin.I32Load8U] && s.hasConstant(f, headAndTail) })
	if !hasMark || len(stored) < 2 || !s.outline(layout).hasAny(tinyheap.BytesPerState) || nibbles && minor < 0 {
		s.runtime.Unseen = "TinyGo's collector cannot be followed: that takes -gc=precise or -gc=conservative, and a module that keeps its names"
		return
	}
	c := &TinyCollector{Alloc: alloc, Mark: mark, Layout: tinyheap.Layout{
		MetadataAt: stored[len(stored)-2], BlocksAt: stored[len(stored)-1], Nibbles: nibbles, HeadLast: minor >= headLastSince,
	}}
	s.addCollectorProbe(mark, "name: a collection is under way")
	if f, ok := s.named("runtime.runGC"); ok && len(s.m.Signature(f).Params) == 0 {
		c.Collect = &f
		s.addCollectorProbe(f, "name: forces a collection")
	}
	s.runtime.TinyGo = c
}

func (s *search) hasConstant(f uint32, constants ...int64) bool {
	for r := s.m.Instrs(f); r.Next(); {
		if r.Op == wasmbin.I32Const && slices.Contains(constants, r.A) {
			return true
		}
	}
	return false
}
