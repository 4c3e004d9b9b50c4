package ledger

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/heapsample/heapsample/tree"
)

// The defaults of Options, and the limit on an interval.
const (
	DefaultInterval = 512 << 10
	DefaultDepth    = 128
	maxInterval     = 1 << 40
)

// Options is sampler.Options.
type Options struct {
	Interval     int64
	Depth        int
	IncludeFreed bool
	KeepClosed   bool
	Timeline     bool
	Seed         *uint64
	Watch        func(tree.Event)
}

// A Recording is sampler.Recording.
type Recording struct {
	ledger   *Ledger
	options  Options
	interval interval
	only     *Heap
	seed     uint64
	run      string
	stopped  bool

	books    map[*book]struct{}
	retired  buckets // what remains of closed heaps
	moments  moments
	timeline *timeline // nil unless asked for

	ordinal, bucketsEver, clocksEver uint64
	retiredHeaps, missedFrees        int
	sawAllocation                    bool

	scratch struct {
		key    []byte
		stack  []uint64
		labels []label
	}
}

func newRecording(l *Ledger, options Options, only *Heap) (*Recording, error) {
	if options.Interval < 0 || options.Interval > maxInterval {
		return nil, fmt.Errorf("the interval %d is out of range; give 1 byte to 1 TiB", options.Interval)
	}
	if options.Depth < 0 {
		return nil, fmt.Errorf("the depth %d is negative; give the most frames to keep", options.Depth)
	}
	options.Depth = cmp.Or(options.Depth, DefaultDepth)
	r := &Recording{
		ledger: l, options: options, only: only,
		interval: interval(cmp.Or(options.Interval, DefaultInterval)),
		seed:     rand.Uint64N(1 << 53), // any JSON tool can hold this much
		run:      fmt.Sprintf("%016x", rand.Uint64()),
		books:    map[*book]struct{}{},
	}
	r.moments.exact = r.interval == Exact
	if options.Seed != nil {
		r.seed = *options.Seed
	}
	if options.Timeline {
		r.timeline = newTimeline()
	}
	return r, nil
}

// newRand returns the next of the recording's independent streams.
func (r *Recording) newRand() *rand.Rand {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], r.seed)
	binary.LittleEndian.PutUint64(key[8:], r.clocksEver)
	r.clocksEver++
	return rand.New(rand.NewChaCha8(key))
}

// cover opens a book on a heap, if the recording is about that heap.
func (r *Recording) cover(h *Heap) {
	if r.only != nil && r.only != h {
		return
	}
	b := &book{
		recording: r, heap: h, number: h.number, name: h.name, memory: &h.memory, late: h.used,
		moving: map[*Move]sample{}, arenas: map[uint64]map[uint64]struct{}{},
	}
	r.books[b] = struct{}{}
	h.books = append(h.books, b)
	if r.interval == Exact {
		h.exact.Add(1)
	}
	for _, t := range h.threads {
		t.addClock(b)
	}
	r.timeline.resize(h.size)
}

// Stop ends the recording. Its views stay as they are at this moment.
func (r *Recording) Stop() (*tree.Profile, error) {
	if err := r.stop(); err != nil {
		return nil, err
	}
	return r.Snapshot(Query{})
}

func (r *Recording) stop() error {
	r.ledger.source.Refresh()
	r.ledger.mu.Lock()
	defer r.ledger.unlock()
	switch {
	case r.ledger.closed:
		return ErrClosed
	case r.stopped:
		return ErrStopped
	}
	r.halt()
	return nil
}

func (r *Recording) halt() {
	r.freeParked()
	r.stopped = true
	r.timeline.stop()
	r.ledger.recordings = slices.DeleteFunc(r.ledger.recordings, func(other *Recording) bool { return other == r })
	for b := range r.books {
		if b.heap != nil {
			b.detach()
		}
	}
}
