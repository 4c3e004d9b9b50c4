package ledger

import (
	"fmt"
	"math"

	"github.com/heapsample/heapsample/internal/bytesize"
	"github.com/heapsample/heapsample/internal/heapwalk"
	"github.com/heapsample/heapsample/internal/stack"
	"github.com/heapsample/heapsample/tree"
)

// findings are the faults that audits have found in a recording. They outlast the audits.
type findings struct {
	// freed and resized are the samples that were corrected.
	freed, resized corrections
	corrupt        *heapwalk.CorruptError
	// overrun is the stack of the block before the corruption, if that is sampled.
	overrun       []*stack.Site
	stackOverflow bool

	// These are filled in for a snapshot. missed is the size of the blocks that nothing
	// explains, taken is what was taken by an sbrk that no probe saw, and gaps is the true
	// total of the pinned view.
	missed, taken, gaps int64
	// unwalked says why some heap is missing from the pinned view, if one is.
	unwalked string
}

type corrections struct {
	count int64
	bytes float64
	// chief is the stack with most of the bytes if there is one, and else some other. It
	// is found by a majority vote, in which it has a lead of that many bytes.
	chief *bucket
	lead  float64
}

func (c *corrections) add(b *bucket, bytes float64) {
	c.count++
	c.bytes += bytes
	switch {
	case c.chief == b:
		c.lead += bytes
	case bytes > c.lead:
		c.chief, c.lead = b, bytes-c.lead
	default:
		c.lead -= bytes
	}
}

func (r *Recording) currentFindings() findings {
	f := r.findings
	for rec := range r.records {
		if !rec.late && !rec.memory.layout.Prefilled { // those have warnings of their own
			f.missed += rec.missedBlocks
		}
		if rec.mostPinned() == nil && rec.memory.size > 0 && rec.memory.layout.Unauditable == "" {
			f.unwalked = max(f.unwalked, rec.unaudited())
		}
		f.taken += rec.memory.takenUnseen
	}
	return f
}

func (f *findings) warnings(p *tree.Profile, names *namer) (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	function := func(sites []*stack.Site) string {
		if frames := names.frames(sites); len(frames) > 0 {
			return frames[len(frames)-1].Name
		}
		return "the host"
	}
	if f.stackOverflow {
		warn("the stack has overflowed, which traps or overwrites static data; look for deep recursion, large local arrays or calls that " +
			"do not restore the stack pointer, or link with a larger stack (-z stack-size=N, or Emscripten's -sSTACK_SIZE)")
	}
	if f.corrupt != nil {
		suspect := "some block may have been overrun, or used after it was freed"
		if f.overrun != nil {
			suspect = fmt.Sprintf("the block before it, at %#x, is from %s and may have been overrun", f.corrupt.After, function(f.overrun))
		}
		warn("%v; %s; look for the fault in a build with -fsanitize=address", f.corrupt, suspect)
	}
	if f.taken > 0 {
		warn("the audit found that %s was taken by sbrk outside the allocator; if that serves a second allocator, "+
			"its blocks are not counted: name the function that hands them out with --hook malloc=FUNC", amount(float64(f.taken)))
	}
	if p.View == tree.Growth {
		return warnings
	}
	if c := f.freed; c.count > 0 {
		warn("the audit found a false leak: %s (%s, such as from %s) had been freed where no hook saw it. That is taken out of "+
			"the live view, but the peak may be too high; name the function that frees it with --hook free=FUNC, or build without wasm-opt and LTO",
			amount(c.bytes), sampledBlocks(c.count), function(c.chief.stack))
	}
	if c := f.resized; c.count > 0 {
		warn("the audit found %s, such as from %s, resized where no hook saw it, and has corrected the live view by their chunks, "+
			"to within a few bytes each; build without wasm-opt and LTO for an exact total and peak", sampledBlocks(c.count), function(c.chief.stack))
	}
	if f.missed > 0 {
		warn("the audit found about %s in use that no sample explains, so the profile is too low: it was allocated or enlarged where no hook saw it; "+
			"name the function with --hook malloc=FUNC, or build without wasm-opt and LTO", amount(float64(f.missed)))
	}
	if p.View == tree.Pinned {
		switch shown, gaps := p.Root.Total().Bytes, float64(f.gaps); {
		case f.unwalked != "":
			warn("the pinned view comes from an audit, and a heap that has had none is left out: %s", f.unwalked)
		case gaps == 0:
			warn("no free space lies between blocks, so the profile is empty")
		case p.Interval != Exact && math.Abs(shown-gaps) > gaps/10:
			warn("the gaps hold %s, but the sampled blocks stand for %s of it, since a block that pins much may be small and "+
				"seldom sampled; use --interval exact", amount(gaps), amount(shown))
		case math.Abs(shown-gaps) > gaps/10:
			warn("the gaps hold %s, of which only %s is beside blocks that the profile has", amount(gaps), amount(shown))
		}
	}
	return warnings
}

func amount(bytes float64) string { return bytesize.Format(math.Round(bytes)) }

func sampledBlocks(count int64) string {
	if count == 1 {
		return "1 sampled block"
	}
	return fmt.Sprintf("%d sampled blocks", count)
}
