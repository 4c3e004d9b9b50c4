package ledger

import (
	"math"

	"github.com/heapsample/heapsample/tree"
)

// A Layout is what is known of a heap's linear memory before it runs. It is zero
// for a heap that has none.
type Layout struct {
	Initial int64
	Static  tree.Part
	// Shared says that several threads may use the memory.
	Shared bool
	// Blind says that the allocator's growth cannot be told from other growth.
	Blind bool
	// Partial says that some allocations or frees are not seen.
	Partial bool
	Deaths  Deaths
}

// memory is the history of a linear memory's size.
type memory struct {
	layout Layout
	size   int64
	// The growth that was seen, below an allocator and elsewhere. The host may grow
	// the memory unseen.
	inside, outside int64
}

// Resize notes the size of linear memory.
func (h *Heap) Resize(size int64) {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	h.resize(size)
}

func (h *Heap) resize(size int64) {
	if size > h.size {
		for _, b := range h.books {
			b.recording.timeline.resize(size - h.size)
		}
		h.size = size
	}
}

// Grow notes that linear memory has grown by that many bytes to a size.
func (t *Thread) Grow(bytes, size int64, byAllocator bool, origin Origin) {
	h := t.heap
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	h.resize(size)
	if byAllocator {
		h.inside += bytes
	} else {
		h.outside += bytes
	}
	for _, b := range h.books {
		to := b.bucket(t, &origin)
		to.grown = to.grown.Add(tree.Estimate{Bytes: float64(bytes), Objects: 1, Samples: 1})
	}
}

// account divides one heap's memory.
func (b *book) account() tree.Account {
	m := b.memory
	a := tree.Account{
		Size:    m.size,
		Static:  m.layout.Static,
		Live:    tree.Part{Bytes: int64(math.Round(b.sum.Bytes)), Certainty: tree.Exact},
		Outside: tree.Part{Bytes: m.size - m.layout.Initial - m.inside, Certainty: tree.Exact},
	}
	if b.recording.interval != Exact {
		a.Live.Certainty = tree.Estimated
	}
	if m.layout.Partial || b.late || b.recording.missedFrees > 0 || b.stale() || m.layout.Deaths == Unseen {
		a.Live.Certainty = tree.Unknown
	}
	if m.layout.Blind || a.Outside.Bytes != m.outside {
		a.Outside.Certainty = tree.Unknown
	}
	// An estimate can exceed the room there is. Exact blocks that do so must lie
	// in static data, or in memory that was grown elsewhere.
	excess := a.Live.Bytes - (a.Size - a.Static.Bytes - a.Outside.Bytes)
	for _, part := range []*tree.Part{&a.Outside, &a.Static} {
		if excess > 0 && part.Bytes > 0 && (part.Certainty == tree.Unknown || b.recording.interval == Exact) {
			moved := min(excess, part.Bytes)
			part.Bytes, part.Certainty, excess = part.Bytes-moved, tree.Unknown, excess-moved
		}
	}
	a.Live.Bytes -= max(excess, 0)
	a.Held = tree.Part{
		Bytes:     a.Size - a.Static.Bytes - a.Outside.Bytes - a.Live.Bytes,
		Certainty: worse(a.Static.Certainty, worse(a.Live.Certainty, a.Outside.Certainty)),
	}
	return a
}

func worse(a, b tree.Certainty) tree.Certainty {
	if a == tree.Unknown || (a == tree.Estimated && b != tree.Unknown) {
		return a
	}
	return b
}

// Account returns the sum of the heaps' accounts, or nil if none has linear memory.
func (r *Recording) Account() *tree.Account {
	r.ledger.source.Refresh()
	r.ledger.mu.Lock()
	defer r.ledger.unlock()
	r.freeParked()
	return r.account()
}

func (r *Recording) account() *tree.Account {
	var sum tree.Account
	add := func(a, b tree.Part) tree.Part {
		return tree.Part{Bytes: a.Bytes + b.Bytes, Certainty: worse(a.Certainty, b.Certainty)}
	}
	for b := range r.books {
		if b.memory.size > 0 {
			a := b.account()
			sum = tree.Account{
				Size: sum.Size + a.Size, Static: add(sum.Static, a.Static), Live: add(sum.Live, a.Live),
				Held: add(sum.Held, a.Held), Outside: add(sum.Outside, a.Outside),
			}
		}
	}
	if sum.Size == 0 {
		return nil
	}
	return &sum
}
