package ledger

import (
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/heapsample/heapsample/internal/filter"
)

// A Heap is one address space.
type Heap struct {
	ledger *Ledger
	key    any
	number int
	name   string
	memory

	used        bool // something has been allocated
	threads     []*Thread
	threadsEver int
	books       []*book

	parker  Parker // nil unless there is one thread, and it can park
	parking bool

	filter filter.Filter
	exact  atomic.Int32              // counts the books that record every block
	marked [filter.Slots / 64]uint64 // the slots that are set in the mirrors
}

// open adds a heap. If it has linear memory, its samples carry an "instance"
// label: the name, or a number if that is empty.
func (l *Ledger) open(key any, name string, layout Layout) *Heap {
	l.heapsEver++
	if name == "" && layout.Initial > 0 {
		name = strconv.Itoa(l.heapsEver)
	}
	h := &Heap{ledger: l, key: key, number: l.heapsEver, name: name, memory: memory{layout: layout, size: layout.Initial}}
	l.heaps[key] = h
	for _, r := range l.recordings {
		r.cover(h)
	}
	return h
}

// close removes the heap. Its blocks die with it, except in recordings that keep
// closed heaps.
func (h *Heap) close() {
	h.freeParked()
	delete(h.ledger.heaps, h.key)
	h.key, h.parker, h.parking = nil, nil, false
	for len(h.books) > 0 {
		b := h.books[0]
		if !b.recording.options.KeepClosed {
			b.retire()
		}
		b.detach()
	}
}

// Sampled reports whether a block may be sampled. It takes no lock.
func (h *Heap) Sampled(address uint64) bool {
	return h.filter.Has(filter.Slot(address)) || h.exact.Load() > 0
}

// Free notes that a block is about to be freed.
func (h *Heap) Free(address uint64) {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	h.unpark()
	h.free(address)
}

func (h *Heap) free(address uint64) {
	for _, b := range h.books {
		b.free(address)
	}
	h.unmark(filter.Slot(address))
}

// Release notes that every block of an arena is about to be freed.
func (h *Heap) Release(arena uint64) {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	for _, b := range h.books {
		for _, address := range slices.Sorted(maps.Keys(b.arenas[arena])) { // so that a seed gives the same sums
			b.free(address)
		}
	}
}

// A Move is a sampled block that is being resized. Its address may go to another
// thread at any moment, but the block lives on if the resizing fails.
type Move struct{ Address uint64 }

// BeginMove notes that a block is about to be resized. It returns nil if the
// block is not sampled.
func (h *Heap) BeginMove(address uint64) *Move {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	h.unpark()
	var move *Move
	for _, b := range h.books {
		if s := (sample{}); b.take(address, &s) {
			if move == nil {
				move = &Move{address}
			}
			b.moving[move] = s
		}
	}
	h.unmark(filter.Slot(address))
	return move
}

// EndMove frees the old block or, if the resizing failed, puts it back.
func (h *Heap) EndMove(move *Move, failed bool) {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	for _, b := range h.books {
		s, ok := b.moving[move]
		delete(b.moving, move)
		if ok && failed {
			b.put(move.Address, &s)
		} else if ok {
			b.count(move.Address, &s, died)
		}
	}
}

// unmark clears a slot that is no longer needed. It is called whenever a free
// gets through, so slots that a stopped recording left set clear themselves.
// While every block is recorded the slot would only be set again.
func (h *Heap) unmark(slot uint32) {
	if h.exact.Load() == 0 && !h.filter.Has(slot) {
		h.setMark(slot, false)
	}
}

// setMark sets or clears a slot in every mirror.
func (h *Heap) setMark(slot uint32, on bool) {
	word, bit := &h.marked[slot/64], uint64(1)<<(slot%64)
	if (*word&bit != 0) == on {
		return
	}
	*word ^= bit
	for _, t := range h.threads {
		if t.mirror != nil {
			t.mirror.Mark(slot, on)
		}
	}
}

// replayMarks brings a new thread's mirror up to date.
func (h *Heap) replayMarks(t *Thread) {
	for i, word := range h.marked {
		for ; word != 0 && t.mirror != nil; word &= word - 1 {
			t.mirror.Mark(uint32(i*64+bits.TrailingZeros64(word)), true)
		}
	}
}
