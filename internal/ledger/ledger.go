// Package ledger is the bookkeeping behind every profiler: it decides which
// blocks are sampled, follows them until they die, and builds the views. It knows
// no wasm. Package sampler is its public face, and documents the options.
//
// A Ledger has heaps and recordings. A Heap is an address space, which threads
// allocate from. A book is what one recording knows of one heap, and a clock is
// one thread's countdown for one book. One lock guards it all: only sampled
// events get this far.
package ledger

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/heapsample/heapsample/tree"
)

// The errors of package sampler.
var (
	ErrClosed  = errors.New("the profiler is closed")
	ErrStopped = errors.New("the recording is already stopped")
	ErrNoView  = errors.New("the view is not available")
)

// A Source is what the ledger must be told about the program. Its methods may be
// called from any goroutine.
type Source interface {
	// Frames expands one entry of a stack, outermost frame first.
	Frames(location uint64, byLine bool) []tree.Frame
	// Plumbing reports whether a frame is library code on the way to the allocator.
	Plumbing(frame tree.Frame) bool
	// Refresh has the threads that are gone leave.
	Refresh()
	// Describe adds the program's name and warnings to a profile, or returns the
	// reason why the program cannot have such a profile.
	Describe(p *tree.Profile, q Query) error
}

// A Ledger keeps the books for one program.
type Ledger struct {
	source Source

	mu         sync.Mutex
	closed     bool
	heaps      map[any]*Heap
	heapsEver  int
	recordings []*Recording
	events     []pendingEvent // for watchers, once the lock is released
}

type pendingEvent struct {
	tree.Event
	to    *Recording
	stack []uint64
}

// New returns an empty ledger.
func New(source Source) *Ledger { return &Ledger{source: source, heaps: map[any]*Heap{}} }

// unlock releases the lock and then calls the watchers, so that they may use the
// profiler.
func (l *Ledger) unlock() {
	events := l.events
	if events == nil {
		l.mu.Unlock()
		return
	}
	l.events = nil
	l.mu.Unlock()
	for _, e := range events {
		e.Stack = e.to.namer(Query{Lines: true}).frames(e.stack)
		e.to.options.Watch(e.Event)
	}
}

// Start begins a recording of one heap or, if only is nil, of all there are and
// will be.
func (l *Ledger) Start(options Options, only *Heap) (*Recording, error) {
	r, err := newRecording(l, options, only)
	if err != nil {
		return nil, err
	}
	l.source.Refresh()
	l.mu.Lock()
	defer l.unlock()
	if l.closed {
		return nil, ErrClosed
	}
	l.recordings = append(l.recordings, r)
	// In a fixed order, so that a seed gives each thread the same draws.
	for _, h := range slices.SortedFunc(maps.Values(l.heaps), func(a, b *Heap) int { return a.number - b.number }) {
		r.cover(h)
	}
	return r, nil
}

// Close stops every recording, and refuses new ones.
func (l *Ledger) Close() error {
	l.source.Refresh()
	l.mu.Lock()
	defer l.unlock()
	if l.closed {
		return ErrClosed
	}
	l.closed = true
	for len(l.recordings) > 0 {
		l.recordings[0].halt()
	}
	return nil
}
