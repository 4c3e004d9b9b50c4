package ledger

import (
	"math/rand/v2"
	"slices"

	"github.com/heapsample/heapsample/internal/filter"
	"github.com/heapsample/heapsample/tree"
)

// A book is what one recording knows of one heap.
type book struct {
	recording *Recording
	heap      *Heap // nil once the recording has stopped or the heap has closed
	number    int
	name      string
	memory    *memory
	late      bool // the heap was in use before the recording began

	live   table
	moving map[*Move]sample
	arenas map[uint64]map[uint64]struct{} // the addresses in live, by arena
	sum    tree.Estimate                  // of live and moving
	buckets
	generations
}

// A sample is a sampled block that is still live.
type sample struct {
	bucket  *bucket
	size    int64
	ordinal uint64
	arena   uint64
	halves  [2]bool
}

func (b *book) add(a *Allocation, to *bucket, rng *rand.Rand) {
	r := b.recording
	r.ordinal++
	var s sample
	s.bucket, s.size, s.ordinal, s.arena, s.halves = to, a.Size, r.ordinal, a.Arena, r.interval.halves(a.Size, rng)
	if b.memory.layout.Deaths != Unseen {
		b.put(a.Address, &s)
	}
	b.count(a.Address, &s, born)
}

// free ends the life of a sample, if there is one.
func (b *book) free(address uint64) {
	var s sample
	if b.take(address, &s) {
		b.count(address, &s, died)
	}
}

// put files a sample under its address.
func (b *book) put(address uint64, s *sample) {
	if !b.live.insert(address, s) {
		b.recording.missedFrees++
		b.free(address)
		b.live.insert(address, s)
	}
	b.tellFilter(address, 1)
	b.heap.setMark(filter.Slot(address), true) // before the sampled allocation returns
	if s.arena != 0 {
		if b.arenas[s.arena] == nil {
			b.arenas[s.arena] = map[uint64]struct{}{}
		}
		b.arenas[s.arena][address] = struct{}{}
	}
}

// take undoes put.
func (b *book) take(address uint64, s *sample) bool {
	if !b.live.remove(address, s) {
		return false
	}
	b.tellFilter(address, -1)
	if s.arena != 0 {
		if delete(b.arenas[s.arena], address); len(b.arenas[s.arena]) == 0 {
			delete(b.arenas, s.arena)
		}
	}
	return true
}

// tellFilter has no need to count for an exact book, which lets every free through.
func (b *book) tellFilter(address uint64, delta int32) {
	if b.recording.interval != Exact {
		b.heap.filter.Add(filter.Slot(address), delta)
	}
}

// The signs of a change.
const born, died = 1, -1

// count enters a birth or a death in every tally.
func (b *book) count(address uint64, s *sample, sign int64) {
	r := b.recording
	whole := r.interval.weigh(s.size, 1)
	if r.options.Watch != nil {
		event := tree.Event{Freed: sign == died, Address: address, Size: s.size, Estimate: whole, Ordinal: s.ordinal, Labels: s.bucket.labels}
		r.ledger.events = append(r.ledger.events, pendingEvent{event, r, s.bucket.stack})
	}
	if sign == born {
		change(&s.bucket.total, whole)
	} else {
		whole = negate(whole)
	}
	switch b.memory.layout.Deaths {
	case Freed:
		r.moments.hold(s, whole)
		b.tally(s, whole)
		r.moments.choose()
	case Collected:
		r.moments.hold(s, whole)
		b.postpone(address, s, whole)
	case Unseen:
	}
}

// tally enters a change to the live heap.
func (b *book) tally(s *sample, whole tree.Estimate) {
	r, half := b.recording, whole
	if r.interval != Exact {
		if half = r.interval.weigh(s.size, 0.5); whole.Samples < 0 {
			half = negate(half)
		}
	}
	change(&b.sum, whole)
	r.moments.count(s, half)
	if r.timeline != nil {
		r.timeline.count(r, s.bucket, whole.Bytes)
	}
}

// detach freezes the book, and lets go of the heap.
func (b *book) detach() {
	h := b.heap
	for address := range b.live.all() {
		b.tellFilter(address, -1)
	}
	if b.recording.interval == Exact {
		h.exact.Add(-1)
	}
	h.books = slices.DeleteFunc(h.books, func(other *book) bool { return other == b })
	for _, t := range h.threads {
		t.clocks = slices.DeleteFunc(t.clocks, func(c *clock) bool { return c.book == b })
	}
	b.heap, b.memory = nil, new(*b.memory)
}

// retire frees the blocks of a closed heap, and hands what the other views still
// need to the recording, without the labels that name the heap.
func (b *book) retire() {
	r := b.recording
	for address, s := range b.live.all() {
		b.count(address, &s, died)
	}
	for move, s := range b.moving {
		b.count(move.Address, &s, died)
	}
	b.bury()
	r.timeline.resize(-b.memory.size)
	delete(r.books, b)
	r.retiredHeaps++
	for _, old := range b.byKey {
		if old.needed(r) {
			r.retired.find(r, old.stack, old.labelsWithoutHeap()).absorb(old, &r.moments)
		}
	}
}
