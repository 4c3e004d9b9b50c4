package ledger

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heapsample/heapsample/tree"
)

// Query is sampler.Query.
type Query struct {
	View     tree.View
	Lines    bool
	Plumbing bool
}

// An entry is a sample on its way into a profile.
type entry struct {
	tree.Estimate
	bucket  *bucket
	ordinal uint64
	// These are zero for a sum.
	size    int64
	address uint64
	heap    int
}

// A snapshot is what is copied under the lock. Symbols are looked up afterwards.
type snapshot struct {
	entries []entry
	account *tree.Account
	failure *failure
	facts
}

// Snapshot returns a view of the recording.
func (r *Recording) Snapshot(q Query) (*tree.Profile, error) {
	if q.View == "" {
		if q.View = tree.Live; r.options.IncludeFreed {
			q.View = tree.Total
		}
	}
	r.ledger.source.Refresh()
	s, err := r.copyOut(q.View)
	if err != nil {
		return nil, err
	}
	overlap := overlapping(s.entries)
	slices.SortFunc(s.entries, func(a, b entry) int { return cmp.Compare(a.ordinal, b.ordinal) })

	var builder tree.Builder
	names := r.namer(q)
	p := builder.Profile()
	p.Samples = slices.Grow(p.Samples, len(s.entries))
	nodes, deepest := map[*bucket]*tree.Node{}, 0
	for _, e := range s.entries {
		if nodes[e.bucket] == nil {
			frames := names.frames(e.bucket.stack)
			nodes[e.bucket], deepest = builder.Node(frames), max(deepest, len(frames))
		}
		builder.Add(tree.Sample{Node: nodes[e.bucket], Estimate: e.Estimate, Size: e.size, Ordinal: e.ordinal, Labels: e.bucket.labels})
	}
	p.View, p.Interval, p.Seed, p.Run, p.Memory = q.View, int64(r.interval), r.seed, r.run, s.account
	if q.View == tree.Growth {
		p.Interval = Exact
	}
	if f := s.failure; f != nil {
		p.Failure = &tree.Failure{Size: f.size, Grow: f.grow, Stack: names.frames(f.stack), Count: f.count}
		if q.View == tree.OutOfMemory {
			builder.Node(append(slices.Clone(p.Failure.Stack), tree.Frame{Name: fmt.Sprintf("(failed request for %d bytes)", f.size)}))
		}
	}
	if err := r.ledger.source.Describe(p, q); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoView, err)
	}
	p.Warnings = append(p.Warnings, s.warnings(p, overlap, deepest)...)
	return p, nil
}

func (r *Recording) copyOut(view tree.View) (*snapshot, error) {
	r.ledger.mu.Lock()
	defer r.ledger.unlock()
	r.freeParked()
	s := &snapshot{account: r.account(), facts: r.facts()}
	if f := r.moments.failure; f != nil {
		s.failure = new(*f)
	}
	var read func(*bucket) tree.Estimate
	switch view {
	case tree.Live:
		for b := range r.books {
			s.entries = b.appendLive(s.entries)
		}
		return s, nil
	case tree.Peak:
		read = r.moments.peak
	case tree.Growth:
		read = func(b *bucket) tree.Estimate { return b.grown }
	case tree.Total:
		if !r.options.IncludeFreed {
			return nil, fmt.Errorf("%w: the total view needs a recording started with IncludeFreed", ErrNoView)
		}
		read = func(b *bucket) tree.Estimate { return b.total }
	case tree.OutOfMemory:
		if s.failure == nil {
			return nil, fmt.Errorf("%w: no request for memory has failed", ErrNoView)
		}
		read = func(b *bucket) tree.Estimate { return b.gauges[atFailure].at(r.moments.epochs[atFailure]) }
	default:
		return nil, fmt.Errorf("%w: there is no view %q; use live, peak, total, growth or oom", ErrNoView, view)
	}
	add := func(bs buckets) {
		for _, b := range bs.byKey {
			if e := read(b); e.Samples > 0 {
				s.entries = append(s.entries, entry{Estimate: e, bucket: b, ordinal: b.number})
			}
		}
	}
	add(r.retired)
	for b := range r.books {
		add(b.buckets)
	}
	return s, nil
}

func (b *book) appendLive(entries []entry) []entry {
	entries = slices.Grow(entries, b.live.count)
	add := func(address uint64, s sample) {
		entries = append(entries, entry{b.recording.interval.weigh(s.size, 1), s.bucket, s.ordinal, s.size, address, b.number})
	}
	for address, s := range b.live.all() {
		if b.isLive(s) {
			add(address, s)
		}
	}
	for _, s := range b.dead {
		add(0, s)
	}
	for _, s := range b.moving {
		if b.isLive(s) {
			add(0, s) // its address may already be another block's
		}
	}
	return entries
}
