package ledger

import (
	"fmt"
	"math"
	"slices"

	"github.com/heapsample/heapsample/internal/bytesize"
	"github.com/heapsample/heapsample/tree"
)

// Deaths says how the blocks of a heap are known to die.
type Deaths int

// The ways to die.
const (
	// Freed blocks are live until the program frees them, if it ever does.
	Freed Deaths = iota
	// Collected blocks may be garbage long before they are freed. So a block is live
	// only once it has survived a collection, and the live heap changes only as a
	// collection ends.
	Collected
	// Unseen deaths leave only the totals.
	Unseen
)

// generations is what a book knows of a collected heap.
type generations struct {
	// Samples up to these ordinals were there when the last collection began, and
	// when the last one that has ended began.
	marked, proven uint64
	// young has the samples after proven, in order. Some may have been freed.
	young []located
	// unproven is the sum of those that have not.
	unproven tree.Estimate
	// dead has the proven samples that have been freed since the last collection ended.
	dead []sample
	// collected says that a collection has ended, and current that the program has
	// not run since.
	marking, collected, current bool
}

type located struct{ address, ordinal uint64 }

// postpone keeps a birth or a death for the end of the next collection.
func (b *book) postpone(address uint64, s *sample, by tree.Estimate) {
	if s.ordinal <= b.proven {
		b.dead = append(b.dead, *s)
		return
	}
	if change(&b.unproven, by); by.Samples < 0 {
		return
	}
	if len(b.young) > 2*b.live.count+1024 { // blocks are being freed with no collection
		kept := b.young[:0]
		for _, y := range b.young {
			if b.live.get(y.address).ordinal == y.ordinal {
				kept = append(kept, y)
			}
		}
		b.young = kept
	}
	b.young = append(b.young, located{address, s.ordinal})
}

// bury takes the dead out of the live heap.
func (b *book) bury() {
	for _, s := range b.dead {
		b.tally(&s, negate(b.recording.interval.weigh(s.size, 1)))
	}
	b.dead = nil
}

// BeginCollection notes that the collector is about to find what is reachable.
// Blocks allocated from now on will survive it whether they are or not.
func (h *Heap) BeginCollection() {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	for _, b := range h.books {
		b.marked, b.marking = b.recording.ordinal, true
	}
}

// EndCollection notes that all that the collector found dead has been freed. It
// reports whether every sample that is left counts as live.
func (h *Heap) EndCollection() (settled bool) {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	settled = true
	for _, b := range h.books {
		b.bury()
		for ; len(b.young) > 0 && b.young[0].ordinal <= b.marked; b.young = b.young[1:] {
			if s := b.live.get(b.young[0].address); s.ordinal == b.young[0].ordinal {
				whole := b.recording.interval.weigh(s.size, 1)
				change(&b.unproven, negate(whole))
				b.tally(&s, whole)
			}
		}
		b.proven, b.collected = b.marked, b.collected || b.marking
		b.recording.moments.choose()
		settled = settled && len(b.young) == 0
	}
	return settled
}

// FreeAllBut frees the sampled blocks that fail a test.
func (h *Heap) FreeAllBut(survived func(address uint64) bool) {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	for _, b := range h.books {
		var dead []uint64
		for address := range b.live.all() {
			if !survived(address) {
				dead = append(dead, address)
			}
		}
		slices.Sort(dead) // so that a seed gives the same sums
		for _, address := range dead {
			b.free(address)
		}
	}
}

// Wake has the thread report when it next runs.
func (t *Thread) Wake() {
	t.heap.ledger.mu.Lock()
	defer t.heap.ledger.unlock()
	if t.limit.Store(-1); t.mirror != nil {
		t.mirror.SetLimit(-1)
	}
}

// SetCurrent says whether the last collection still describes the heap.
func (h *Heap) SetCurrent(current bool) {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	for _, b := range h.books {
		b.current = current
	}
}

// Following reports whether a collection could change any figure.
func (h *Heap) Following() bool {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	for _, b := range h.books {
		if b.live.count+len(b.dead) > 0 {
			return true
		}
	}
	return false
}

// Limit returns the count past which an allocation is Due.
func (t *Thread) Limit() int64 { return t.limit.Load() }

// Drew reports whether a recording has that interval, and if so whether it sampled
// the block that ended at that count.
func (t *Thread) Drew(mean, end int64) (exists, sampled bool) {
	t.heap.ledger.mu.Lock()
	defer t.heap.ledger.unlock()
	for _, c := range t.clocks {
		if c.book.recording.interval == interval(mean) {
			return true, c.lastHit == end
		}
	}
	return false, false
}

// isLive reports whether a sample that has not been freed counts as live.
func (b *book) isLive(s sample) bool {
	return b.memory.layout.Deaths != Collected || s.ordinal <= b.proven
}

// stale reports whether the live heap is that of some earlier moment.
func (b *book) stale() bool {
	return b.memory.layout.Deaths == Collected && !b.current && b.live.count+len(b.dead) > 0
}

// staleness is what a recording knows against the figures of its collected heaps.
type staleness struct {
	collectedHeaps, stale, everCollected bool
	unproven                             float64
}

func (s *staleness) add(b *book) {
	s.collectedHeaps = s.collectedHeaps || b.memory.layout.Deaths == Collected
	s.everCollected = s.everCollected || b.collected
	s.stale, s.unproven = s.stale || b.stale(), s.unproven+b.unproven.Bytes
}

// warning returns what must be said of a view, or "".
func (s staleness) warning(view tree.View) string {
	unproven := bytesize.Format(math.Round(s.unproven))
	switch {
	case !s.collectedHeaps || view == tree.Total || view == tree.Growth:
		return ""
	case view == tree.OutOfMemory:
		return "the heap is garbage-collected, and some of these blocks may have been garbage that was not yet freed"
	case s.stale && !s.everCollected:
		return fmt.Sprintf("as of the last collection, and there has been none: all %s allocated is left out, "+
			"since it may be garbage; the total view shows it", unproven)
	case view == tree.Peak:
		return "the peak is the most that survived any one collection; between collections the heap was larger"
	case s.stale:
		return fmt.Sprintf("as of the last collection: the %s allocated since is left out, as it may be garbage", unproven)
	}
	return ""
}
