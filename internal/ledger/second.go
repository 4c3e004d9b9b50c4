package ledger

import (
	"math"

	"github.com/heapsample/heapsample/tree"
)

// This file is about a memory with two heaps: an allocator's, and a garbage collector's. The
// first lends chunks to the second. A chunk is in no view, since the objects in it are.

// mostLoans bounds the blocks that a heap remembers having lent. It is enough for all of a
// 32-bit memory in chunks of 16 KiB.
const mostLoans = 1 << 18

// loans is what a heap has lent.
type loans struct {
	// lentByMalloc lies in the allocator's blocks, and lentBySbrk in memory that was taken past it.
	lentByMalloc, lentBySbrk int64
	// idle is the part of lentBySbrk that has been returned. It never goes back to the allocator,
	// and the next chunks come from it.
	idle int64
	// lentBlocks has the size of each loan of the first kind, by its address.
	lentBlocks map[uint64]int64
	// endedObjects is what was live in the second heaps of processes that are summed up.
	endedObjects float64
}

// Lend notes that the collector has taken a chunk. If it is from the allocator, its block
// must not be reported as a sample.
func (h *Heap) Lend(address uint64, size int64, byMalloc bool) {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	if !byMalloc {
		reused := min(size, h.idle)
		h.lentBySbrk, h.idle = h.lentBySbrk+size-reused, h.idle-reused
		return
	}
	if h.lentBlocks == nil {
		h.lentBlocks = map[uint64]int64{}
	}
	if len(h.lentBlocks) < mostLoans {
		h.lentByMalloc += size - h.lentBlocks[address]
		h.lentBlocks[address] = size
	}
	h.noteUse()
}

// TakeBack notes that the collector has returned a chunk, or a part of one from sbrk.
func (h *Heap) TakeBack(address uint64, size int64) {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	lent, byMalloc := h.lentBlocks[address]
	if !byMalloc {
		h.idle = min(h.idle+size, h.lentBySbrk)
		return
	}
	h.lentByMalloc -= lent
	delete(h.lentBlocks, address)
	h.noteUse()
}

// JoinSecond adds a thread to the second heap of this thread's memory, which has that key. Its
// samples have this thread's labels.
func (t *Thread) JoinSecond(key any) *Thread {
	l := t.heap.ledger
	second := l.Join(Place{Program: t.heap.program, Heap: key, Layout: Layout{Deaths: Collected, Second: true}})
	l.mu.Lock()
	defer l.unlock()
	second.labels, second.lastingLabels = t.labels, t.lastingLabels
	return second
}

// secondHeaps adds up the second heaps of a recording.
type secondHeaps struct {
	lent      int64
	live      float64
	certainty tree.Certainty
}

func (s *secondHeaps) add(rec *record) {
	m := rec.memory
	s.lent, s.live = s.lent+m.lentByMalloc+m.lentBySbrk, s.live+m.endedObjects
	if m.layout.Second {
		s.live += rec.sum.Bytes
	}
	if m.layout.Second || m.endedObjects > 0 {
		s.certainty = worse(s.certainty, rec.certainty())
	}
}

// enter adds the second heaps to an account that has the first.
func (s *secondHeaps) enter(a *tree.Account) {
	lent := min(s.lent, heapRoom(a))
	if lent <= 0 {
		return
	}
	if s.certainty == "" { // no object was sampled
		s.certainty = tree.Estimated
	}
	live := tree.Part{Bytes: min(int64(math.Round(s.live)), lent), Certainty: s.certainty}
	a.Objects = &tree.SecondHeap{Live: live, Held: tree.Part{Bytes: lent - live.Bytes, Certainty: s.certainty}}
	a.Live.Bytes = min(a.Live.Bytes, heapRoom(a)-lent)
	a.Live = addParts(a.Live, live)
}
