package ledger

import (
	"math/rand/v2"
	"sync/atomic"

	"github.com/heapsample/heapsample/internal/stack"
)

// checkIn is the most bytes that a thread allocates without calling. Compiled
// guest code cannot be preempted, so this is also when Go's collector gets a turn.
const checkIn = 4 << 20

// A countdown is how far one thread is from the next sample of one record. Each
// recording has its own, so recordings do not disturb one another.
type countdown struct {
	record *record
	rng    *rand.Rand
	// drawn says that base and next are set: in the thread's count of bytes there is no
	// point from base up to next, and there is one in byte next.
	drawn      bool
	base, next int64
	// lastHit is the count just after the last block that was sampled.
	lastHit int64
	recent  *[recentTraces]recentBucket
}

// An Origin is where a request came from.
type Origin struct {
	Trace *stack.Trace
	// Labels came with the call. They are in order of their keys, and are kept.
	Labels []Label
}

// An Allocation is a block that has just been handed out.
type Allocation struct {
	Address uint64
	Size    int64
	// InArena says that a Release of Arena frees the block.
	InArena bool
	Arena   uint32
	// End is the thread's count just after this block.
	End int64
	// Count is the count itself if goroutines share the thread, and otherwise nil.
	Count *atomic.Int64
}

// now returns the count at present. Bytes before it have been through the fast
// path already, so a new point must lie after it.
func (a *Allocation) now() int64 {
	if a.Count != nil {
		return a.Count.Load()
	}
	return a.End
}

// Alloc samples a block for each recording that has a point in it, and reports whether
// there was one. Only then does it call locate, and never with the ledger locked.
func (t *Thread) Alloc(a Allocation, locate func() Origin) (sampled bool) {
	if a.Size <= 0 {
		return false
	}
	var origin Origin
	if t.heap.exactRecords.Load() > 0 { // it is sure to be needed, and this saves locking twice
		origin = locate()
	}
	l := t.heap.ledger
	l.mu.Lock()
	hit := t.advance(&a, make([]*countdown, 0, 4))
	if len(hit) > 0 && origin.Trace == nil {
		l.unlock()
		origin = locate()
		l.mu.Lock()
	}
	defer l.unlock()
	for _, c := range hit {
		if rec := c.record; rec.heap != nil && !origin.Trace.Inner {
			rec.add(&a, rec.recording.interval, c.bucket(t, &origin), c.rng)
		}
	}
	return len(hit) > 0
}

// advance moves every countdown past a block, and appends those that have a point in it.
func (t *Thread) advance(a *Allocation, hit []*countdown) []*countdown {
	t.heap.unpark()
	t.heap.noteUse()
	limit := a.End + checkIn
	for _, c := range t.countdowns {
		if c.hits(a) {
			hit, c.lastHit = append(hit, c), a.End
		}
		limit = min(limit, c.next)
	}
	t.setLimit(limit)
	return hit
}

// AllocDrawn takes a block that was sampled elsewhere, at that interval. A recording
// with a wider interval keeps it with such a chance that it has in all been sampled at
// the recording's own. One with a finer interval weighs it as it was drawn.
func (t *Thread) AllocDrawn(a Allocation, drawnAt int64, origin Origin) {
	t.heap.ledger.mu.Lock()
	defer t.heap.ledger.unlock()
	t.heap.noteUse()
	if a.Size <= 0 || origin.Trace.Inner {
		return
	}
	given := interval(max(drawnAt, Exact))
	for _, c := range t.countdowns {
		wanted := max(c.record.recording.interval, given)
		if wanted == given || c.rng.Float64()*given.chance(a.Size, 1) < wanted.chance(a.Size, 1) {
			c.record.add(&a, wanted, c.bucket(t, &origin), c.rng)
		}
	}
}

// NoteUse says that the allocator has been called, for a host that does not report the
// first call as such.
func (h *Heap) NoteUse() {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	h.noteUse()
}

func (h *Heap) noteUse() {
	h.used = true
	for _, rec := range h.records {
		rec.recording.sawAllocation, rec.audit = true, nil
	}
}

// hits reports whether a block holds a point, and moves the countdown past it. The
// next gap is drawn afresh: the process has no memory, so nothing carries over.
func (c *countdown) hits(a *Allocation) bool {
	rate, start := c.record.recording.interval, a.End-a.Size
	if rate == Exact {
		c.next = -1
		return true
	}
	if c.drawn && start >= c.base && start <= c.next {
		if a.End <= c.next {
			return false
		}
		c.draw(a.now())
		return true
	}
	// The countdown says nothing of these bytes: it is new, or goroutines have arrived
	// out of order. The block gets a draw of its own.
	if !c.drawn || a.Count == nil {
		c.draw(a.now())
	}
	return rate.gap(c.rng) < a.Size
}

func (c *countdown) draw(from int64) {
	c.drawn, c.base, c.next = true, from, from+c.record.recording.interval.gap(c.rng)
}

// Drew reports whether a recording has that interval, and if so whether it sampled
// the block that ended at that count.
func (t *Thread) Drew(mean, end int64) (exists, sampled bool) {
	t.heap.ledger.mu.Lock()
	defer t.heap.ledger.unlock()
	for _, c := range t.countdowns {
		if c.record.recording.interval == interval(mean) {
			return true, c.lastHit == end
		}
	}
	return false, false
}
