package ledger

import (
	"slices"

	"github.com/heapsample/heapsample/tree"
)

// A namer turns stacks into frames, and asks the Source about each entry once.
type namer struct {
	source Source
	query  Query
	depth  int
	known  map[uint64]named
}

// named is the frames of one entry, innermost first, of which some may be plumbing.
type named struct {
	frames   []tree.Frame
	plumbing int // counts the innermost
}

func (r *Recording) namer(q Query) *namer {
	return &namer{r.ledger.source, q, r.options.Depth, map[uint64]named{Truncated: {frames: []tree.Frame{gap}}}}
}

var gap = tree.Frame{Name: tree.TruncatedName}

func (n *namer) name(location uint64) named {
	entry, ok := n.known[location]
	if !ok {
		entry.frames = slices.Clone(n.source.Frames(location, n.query.Lines))
		slices.Reverse(entry.frames)
		for !n.query.Plumbing && entry.plumbing < len(entry.frames) && n.source.Plumbing(entry.frames[entry.plumbing]) {
			entry.plumbing++
		}
		n.known[location] = entry
	}
	return entry
}

// frames names a stack, outermost frame first.
func (n *namer) frames(stack []uint64) []tree.Frame {
	frames, hidden := make([]tree.Frame, 0, len(stack)), 0
	for _, location := range stack {
		entry := n.name(location)
		if hidden == len(frames) {
			hidden += entry.plumbing
		}
		frames = append(frames, entry.frames...)
	}
	if hidden < len(frames) && frames[hidden] != gap {
		frames = frames[hidden:]
	}
	if len(frames) > n.depth { // inlined frames have made it too long again
		frames = shorten(nil, frames, gap, n.depth)
	}
	slices.Reverse(frames)
	return frames
}
