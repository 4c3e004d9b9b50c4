package ledger

import "github.com/heapsample/heapsample/tree"

// A Layout is what is known of a heap before it is used.
type Layout struct {
	// Initial is the size of its linear memory, or 0 if it has none of its own.
	Initial int64
	Static  tree.Part
	// Shared says that several threads may use the memory.
	Shared bool
	// Blind says that the allocator's growth cannot be told from other growth.
	Blind bool
	// Partial says that some allocations or frees are not seen.
	Partial bool
	Deaths  Deaths
	// KeepTotal keeps the total view in every recording, since it may be the only one.
	KeepTotal bool
}

// memory is the history of a heap's linear memory.
type memory struct {
	layout Layout
	size   int64
	// grownInside is the growth that was seen below an allocator, and grownOutside that
	// seen elsewhere. The host may grow the memory unseen.
	grownInside, grownOutside int64
	// instances counts the threads that are there now.
	instances int
}

// Resize notes the size of linear memory.
func (h *Heap) Resize(size int64) {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	h.resize(size)
}

func (h *Heap) resize(size int64) {
	if size > h.size {
		for _, rec := range h.records {
			rec.recording.timeline.resize(size - h.size)
		}
		h.size = size
	}
}

// Grow notes that linear memory has grown by that many bytes to a size.
func (t *Thread) Grow(bytes, size int64, origin Origin) {
	h := t.heap
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	h.resize(size)
	if origin.Trace.InAllocator {
		h.grownInside += bytes
	} else {
		h.grownOutside += bytes
	}
	for _, rec := range h.records {
		to := rec.bucket(t, &origin)
		to.grown = to.grown.Add(tree.Estimate{Bytes: float64(bytes), Objects: 1, Samples: 1})
	}
}

// Doubt notes that some of the heap's allocations or frees may not have been seen.
func (h *Heap) Doubt() {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	h.layout.Partial = true
}
