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

	live   map[uint64]sample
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

func (b *book) add(a Allocation, to *bucket, rng *rand.Rand) {
	r := b.recording
	if old, ok := b.take(a.Address); ok {
		r.missedFrees++
		b.drop(a.Address, old)
	}
	r.ordinal++
	s := sample{bucket: to, size: a.Size, ordinal: r.ordinal, arena: a.Arena, halves: r.interval.halves(a.Size, rng)}
	if b.memory.layout.Deaths != Unseen {
		b.put(a.Address, s)
	}
	b.count(a.Address, s, false)
}

// drop ends the life of a sample that has been taken out.
func (b *book) drop(address uint64, s sample) { b.count(address, s, true) }

// put files a sample under its address.
func (b *book) put(address uint64, s sample) {
	b.live[address] = s
	b.heap.mark(filter.Slot(address))
	if s.arena != 0 {
		if b.arenas[s.arena] == nil {
			b.arenas[s.arena] = map[uint64]struct{}{}
		}
		b.arenas[s.arena][address] = struct{}{}
	}
}

// take undoes put.
func (b *book) take(address uint64) (sample, bool) {
	s, ok := b.live[address]
	if !ok {
		return s, false
	}
	delete(b.live, address)
	b.heap.filter.Add(filter.Slot(address), -1)
	if s.arena != 0 {
		if delete(b.arenas[s.arena], address); len(b.arenas[s.arena]) == 0 {
			delete(b.arenas, s.arena)
		}
	}
	return s, true
}

// count enters a birth or a death in every tally.
func (b *book) count(address uint64, s sample, freed bool) {
	r := b.recording
	whole := r.interval.weigh(s.size, 1)
	if r.options.Watch != nil {
		event := tree.Event{Freed: freed, Address: address, Size: s.size, Estimate: whole, Ordinal: s.ordinal, Labels: s.bucket.labels}
		r.ledger.events = append(r.ledger.events, pendingEvent{event, r, s.bucket.stack})
	}
	if freed {
		whole = negate(whole)
	} else {
		s.bucket.total = s.bucket.total.Add(whole)
	}
	switch b.memory.layout.Deaths {
	case Freed:
		r.moments.hold(s, whole)
		b.tally(s, freed)
		r.moments.choose()
	case Collected:
		r.moments.hold(s, whole)
		b.postpone(address, s, whole)
	case Unseen:
	}
}

// tally enters a change to the live heap.
func (b *book) tally(s sample, freed bool) {
	r := b.recording
	whole, half := r.interval.weigh(s.size, 1), r.interval.weigh(s.size, 0.5)
	if freed {
		whole, half = negate(whole), negate(half)
	}
	b.sum = settle(b.sum.Add(whole))
	r.moments.count(s, half)
	r.timeline.count(r, s.bucket, whole)
}

// detach freezes the book, and lets go of the heap.
func (b *book) detach() {
	h := b.heap
	for address := range b.live {
		h.filter.Add(filter.Slot(address), -1)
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
	for address, s := range b.live {
		b.drop(address, s)
	}
	for move, s := range b.moving {
		b.drop(move.Address, s)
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
