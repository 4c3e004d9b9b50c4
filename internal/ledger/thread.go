package ledger

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
)

// checkIn is the most bytes that a thread allocates without calling. Compiled
// guest code cannot be preempted, so this is also when Go's collector gets a turn.
const checkIn = 4 << 20

// A Mirror keeps a copy of a thread's limit and of its heap's filter, where the
// thread can test them cheaply. It is called with the ledger locked, from any
// goroutine.
type Mirror interface {
	SetLimit(limit int64)
	Mark(slot uint32, on bool)
}

// A Thread counts the bytes it allocates, and reports each allocation that takes
// the count past its limit.
//
// The invariant: the limit is no greater than the next point of any clock, and
// is -1 while a clock is exact or not yet set. So an allocation that holds a
// point is always reported, and a report that holds none is harmless.
type Thread struct {
	heap   *Heap
	label  string // empty unless the heap is shared
	mirror Mirror // may be nil
	limit  atomic.Int64
	clocks []*clock
}

// A clock is one thread's countdown for one book. Each recording has clocks of
// its own, so recordings do not disturb one another.
type clock struct {
	book *book
	rng  *rand.Rand
	set  bool
	// There is no point in the bytes from base up to next, and one in byte next.
	base, next int64
	lastHit    int64 // the count after the last block sampled
	recent     *[recentStacks]recentBucket
}

// An Origin is where a request came from.
type Origin struct {
	// Stack has the innermost entry first. Only the Source knows what they mean.
	Stack []uint64
	// ID is 0, or the same only for equal stacks of one thread.
	ID uint64
	// Context may carry pprof labels.
	Context context.Context
	// Inner says that the request is one allocator's to another, and is not counted.
	Inner bool
}

// An Allocation is a block that has just been handed out.
type Allocation struct {
	Address uint64
	Size    int64
	// Arena is 0, or a key for Release.
	Arena uint64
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

// Join adds a thread to the heap that has that key. If there is none it opens
// one, with the name and the layout.
func (l *Ledger) Join(key any, name string, layout Layout, mirror Mirror) *Thread {
	l.mu.Lock()
	defer l.unlock()
	h := l.heaps[key]
	if h == nil {
		h = l.open(key, name, layout)
	}
	t := &Thread{heap: h, mirror: mirror}
	if h.layout.Shared {
		t.label = strconv.Itoa(h.threadsEver)
	}
	// With several threads, another could be given a parked address.
	h.freeParked()
	if h.parking {
		h.parker.Reset(false)
	}
	if h.parker, h.parking = nil, false; h.threadsEver == 0 && !layout.Shared && layout.Deaths == Freed {
		h.parker, _ = mirror.(Parker)
	}
	h.threadsEver++
	h.threads = append(h.threads, t)
	for _, b := range h.books {
		t.addClock(b)
	}
	t.setLimit(-1)
	h.replayMarks(t)
	return t
}

// Heap returns the heap that the thread allocates from.
func (t *Thread) Heap() *Heap { return t.heap }

// Leave removes the thread, if it has not left already. The last to leave closes
// the heap.
func (t *Thread) Leave() {
	h := t.heap
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	if i := slices.Index(h.threads, t); i >= 0 {
		t.clocks = nil
		if h.threads = slices.Delete(h.threads, i, i+1); len(h.threads) == 0 {
			h.close()
		}
	}
}

func (t *Thread) addClock(b *book) {
	t.clocks = append(t.clocks, &clock{book: b, rng: b.recording.newRand()})
	t.setLimit(-1)
}

func (t *Thread) setLimit(limit int64) {
	if t.limit.Load() != limit && t.limit.Swap(limit) != limit && t.mirror != nil {
		t.mirror.SetLimit(limit)
	}
}

// Due reports whether an allocation that ends at that count must go to Alloc.
func (t *Thread) Due(end int64) bool { return end > t.limit.Load() }

// Alloc samples a block for each recording that has a point in it. It calls
// locate only then.
func (t *Thread) Alloc(a Allocation, locate func() Origin) {
	if a.Size <= 0 {
		return
	}
	h := t.heap
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	h.unpark()
	h.used = true
	// The new limit goes out first: until then, other goroutines find the old one
	// passed and queue for the lock.
	hit, limit := make([]*clock, 0, 4), a.End+checkIn
	for _, c := range t.clocks {
		c.book.recording.sawAllocation = true
		if c.hits(&a) {
			hit, c.lastHit = append(hit, c), a.End
		}
		limit = min(limit, c.next)
	}
	t.setLimit(limit)
	if len(hit) == 0 {
		return
	}
	if origin := locate(); !origin.Inner {
		for _, c := range hit {
			c.book.add(&a, c.bucket(t, &origin), c.rng)
		}
	}
}

// hits reports whether a block holds a point, and moves the clock past it. The
// next gap is drawn afresh: the process has no memory, so nothing carries over.
func (c *clock) hits(a *Allocation) bool {
	rate, start := c.book.recording.interval, a.End-a.Size
	if rate == Exact {
		c.next = -1
		return true
	}
	if c.set && start >= c.base && start <= c.next {
		if a.End <= c.next {
			return false
		}
		c.draw(a.now())
		return true
	}
	// The clock says nothing of these bytes: it is new, or goroutines have arrived
	// out of order. The block gets a draw of its own.
	if !c.set || a.Count == nil {
		c.draw(a.now())
	}
	return rate.gap(c.rng) < a.Size
}

func (c *clock) draw(from int64) {
	c.set, c.base, c.next = true, from, from+c.book.recording.interval.gap(c.rng)
}
