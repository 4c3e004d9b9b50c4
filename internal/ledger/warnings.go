package ledger

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/heapsample/heapsample/tree"
)

const (
	// fewSamples is the number below which an error bar is itself unreliable.
	fewSamples = 10
	// devToolsDepth is the deepest tree that DevTools is known to load.
	devToolsDepth = 2000
)

// facts are what a recording knows against its own figures.
type facts struct {
	heaps, retiredHeaps, missedFrees int
	sawAllocation, late              bool
	staleness
}

func (r *Recording) facts() facts {
	f := facts{heaps: len(r.books), retiredHeaps: r.retiredHeaps, missedFrees: r.missedFrees, sawAllocation: r.sawAllocation}
	for b := range r.books {
		f.late = f.late || b.late
		f.add(b)
	}
	return f
}

func (f facts) warnings(p *tree.Profile, overlap int, deepest int) []string {
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	total := p.Root.Total()
	switch {
	case f.heaps+f.retiredHeaps == 0:
		warn("no instance was seen, so the profile is empty; compile the profiler's Wasm, and instantiate it, with its Context")
	case p.View == tree.Growth:
		if total.Samples == 0 {
			warn("memory did not grow, so the profile is empty")
		}
	case f.heaps == 0 && p.View == tree.Live:
		warn("every instance has been closed, so nothing is live; take the profile earlier, or set KeepClosed")
	case !f.sawAllocation:
		warn("the allocator was never called, so the profile is empty; if the program does allocate, it has another allocator")
	case p.Interval != Exact && total.Samples < fewSamples && total.Bytes < fewSamples*float64(p.Interval):
		warn("too few samples (%d) to trust the figures or their error; try --interval %s", total.Samples, suggest(total, p.Interval))
	}
	if warning := f.warning(p.View); warning != "" {
		warn("%s", warning)
	}
	if f.late && p.View != tree.Growth {
		warn("the recording began after the program did: blocks allocated before it are not in the profile")
	}
	if f.missedFrees > 0 && p.View != tree.Growth {
		warn("%d sampled blocks were handed out again with no free seen: some frees are missed, or one allocator "+
			"draws on another, and the figures are too high", f.missedFrees)
	}
	if overlap > 0 {
		warn("%d live blocks lie inside others, so some bytes count twice: a free was missed, or one allocator draws on "+
			"another (then hook the function that takes its chunks as ignore=FUNC)", overlap)
	}
	if deepest > devToolsDepth {
		warn("a stack is %d frames deep, and DevTools may not load more than %d; set a smaller depth", deepest, devToolsDepth)
	}
	return warnings
}

// suggest names an interval that would give about a hundred samples.
func suggest(total tree.Estimate, interval int64) string {
	wanted := uint64(max(total.Bytes, float64(interval)) / 100)
	if total.Samples == 0 || wanted < 1024 {
		return "exact"
	}
	return fmt.Sprintf("%dk", 1<<(bits.Len64(wanted>>10)-1))
}

// overlapping counts the blocks that start inside another, which no allocator
// allows. It reorders the entries.
func overlapping(entries []entry) (count int) {
	if len(entries) == 0 || entries[0].size == 0 {
		return 0
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.heap, b.heap), cmp.Compare(a.address, b.address))
	})
	var heap int
	var end uint64
	for _, e := range entries {
		if e.heap != heap {
			heap, end = e.heap, 0
		}
		if e.address == 0 { // it is being resized
			continue
		}
		if e.address < end {
			count++
		}
		end = max(end, e.address+uint64(e.size))
	}
	return count
}
