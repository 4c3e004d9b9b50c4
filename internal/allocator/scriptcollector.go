package allocator

import (
	"maps"
	"slices"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// A ScriptCollector is AssemblyScript's collector. It has a Step, or is Whole.
type ScriptCollector struct {
	// Step does a little of an incremental collection. The global Phase is 0 between
	// collections, and 1 as one begins.
	Step  *uint32
	Phase uint32
	// Whole makes a collection of the minimal runtime.
	Whole *uint32
}

func (s *search) findScriptCollector(makers []uint32, insert uint32) {
	const sweepDepth = 4 // step, free, __free, freeBlock
	sweepers := s.filter(func(f uint32) bool {
		return len(s.m.Signature(f).Params) == 0 && s.outline(f).ops[wasmbin.GlobalSet] && s.outline(f).ops[wasmbin.Loop] &&
			s.reaches(f, sweepDepth, func(g uint32) bool { return g == insert })
	})
	for _, f := range sweepers {
		called := slices.ContainsFunc(makers, func(maker uint32) bool { return s.reaches(maker, 2, func(g uint32) bool { return g == f }) })
		if phase, ok := s.phaseGlobal(f); ok && called && s.m.Signature(f).IsI32(0, 1) {
			s.runtime.AssemblyScript = &ScriptCollector{Step: &f, Phase: phase}
			s.addCollectorProbe(f, "code of AssemblyScript's incremental collector")
			return
		}
	}
	// Whatever sweeps takes bytes off the total that __new adds them to.
	totals := map[int64]int{}
	for _, f := range makers {
		if s.hooks[f].Role == Malloc {
			maps.Copy(totals, s.globalChanges(f))
		}
	}
	sweepers = s.filter(func(f uint32) bool {
		for global, change := range s.globalChanges(f) {
			if change < 0 && totals[global] > 0 {
				return true
			}
		}
		return false
	})
	whole, ok := s.named("__collect", "~lib/rt/tcms/__collect")
	switch {
	case ok && s.m.Signature(whole).IsI32(0, 0) && slices.Equal(sweepers, []uint32{whole}):
		s.runtime.AssemblyScript = &ScriptCollector{Whole: &whole}
		s.addCollectorProbe(whole, "name: AssemblyScript's collector")
	case len(sweepers) > 0 || ok || s.hasText(utf16("~lib/rt/itcms.ts")):
		s.runtime.Unseen = "AssemblyScript's collector is inlined, and cannot be followed unless the module is built with --exportRuntime"
	default:
		s.runtime.Note = noCollector
	}
}

// phaseGlobal returns the global that a function sets to 1, 2 and 0, and to nothing else.
func (s *search) phaseGlobal(f uint32) (global uint32, ok bool) {
	values := map[int64][]int64{}
	var last wasmbin.Instr
	for r := s.m.Instrs(f); r.Next(); last = r.Instr {
		if r.Op == wasmbin.GlobalSet && last.Op == wasmbin.I32Const {
			values[r.A] = append(values[r.A], last.A)
		} else if r.Op == wasmbin.GlobalSet {
			values[r.A] = append(values[r.A], -1)
		}
	}
	for _, g := range slices.Sorted(maps.Keys(values)) {
		if slices.Sort(values[g]); slices.Equal(values[g], []int64{0, 1, 2}) && g < int64(len(s.m.Globals)) {
			return uint32(g), true
		}
	}
	return 0, false
}

// globalChanges counts, for each global, the sums that a function sets it to less the differences.
func (s *search) globalChanges(f uint32) map[int64]int {
	changes := map[int64]int{}
	var last wasmbin.Op
	for r := s.m.Instrs(f); r.Next(); last = r.Op {
		if r.Op == wasmbin.GlobalSet && last == wasmbin.I32Add {
			changes[r.A]++
		} else if r.Op == wasmbin.GlobalSet && last == wasmbin.I32Sub {
			changes[r.A]--
		}
	}
	return changes
}
