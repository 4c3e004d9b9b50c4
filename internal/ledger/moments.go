package ledger

import (
	"slices"

	"github.com/heapsample/heapsample/tree"
)

// The moments at which the live heap is kept.
//
// The largest value of a noisy estimate is mostly noise: on a flat heap of 20
// intervals it reads 76% too high. So each half of the samples chooses the moment
// of the peak for the other half, and the peak is the mean of the two readings.
const (
	peakOfFirstHalf = iota
	peakOfSecondHalf
	atFailure
	numMoments
)

// moments keeps the heap of a past moment at no cost. To choose the present,
// it begins a new epoch, and each gauge saves its value before it next changes.
type moments struct {
	epochs [numMoments]uint64
	// The halves are summed in whole bytes, so that a return to the same level is
	// seen as one.
	level, highest [2]int64
	live           int64
	// exact says that the first half has every block, and chooses its own moment.
	exact bool

	failure *failure
}

type failure struct {
	size  uint64
	grow  bool
	stack []uint64
	live  int64
	count int64
}

// A gauge is a bucket's live estimate, now and at the start of an epoch.
type gauge struct {
	now, kept tree.Estimate
	epoch     uint64
}

func (g *gauge) at(epoch uint64) tree.Estimate {
	if g.epoch == epoch {
		return g.kept
	}
	return g.now
}

func (g *gauge) add(delta tree.Estimate, epoch uint64) {
	if g.epoch != epoch {
		g.kept, g.epoch = g.now, epoch
	}
	change(&g.now, delta)
}

// hold enters a change to the blocks that take up room, which in a collected heap
// are more than the live ones.
func (m *moments) hold(s *sample, whole tree.Estimate) {
	m.live += int64(whole.Bytes)
	s.bucket.gauges[atFailure].add(whole, m.epochs[atFailure])
}

// count enters a change to the live heap, as a half of the samples weighs it.
func (m *moments) count(s *sample, half tree.Estimate) {
	for h := range s.halves {
		if s.halves[h] {
			m.level[h] += int64(half.Bytes)
			s.bucket.gauges[h].add(half, m.epochs[h])
		}
	}
}

// choose makes the present the moment of the peak, if it is.
func (m *moments) choose() {
	if m.level[0] >= m.highest[0] {
		if m.highest[0] = m.level[0]; m.exact {
			m.epochs[peakOfFirstHalf]++
		} else {
			m.epochs[peakOfSecondHalf]++
		}
	}
	if !m.exact && m.level[1] >= m.highest[1] {
		m.highest[1] = m.level[1]
		m.epochs[peakOfFirstHalf]++
	}
}

func (m *moments) peak(b *bucket) tree.Estimate {
	sum := b.gauges[peakOfFirstHalf].at(m.epochs[peakOfFirstHalf]).Add(b.gauges[peakOfSecondHalf].at(m.epochs[peakOfSecondHalf]))
	if m.exact {
		return sum
	}
	return tree.Estimate{Bytes: sum.Bytes / 2, Objects: sum.Objects / 2, Variance: sum.Variance / 4, Samples: (sum.Samples + 1) / 2}
}

// fail keeps the failure with the most live bytes, so that neither an early
// probe for a huge block nor a retry after cleaning up hides the real one. A
// failed allocation says more than the failed growth inside it.
func (m *moments) fail(size uint64, grow bool, stack []uint64) {
	old := m.failure
	if old == nil {
		old = &failure{live: -1}
	}
	old.count++
	if m.live > old.live || (m.live == old.live && old.grow && !grow) {
		m.failure = &failure{size, grow, slices.Clone(stack), m.live, old.count}
		m.epochs[atFailure]++
	}
}

// Fail notes that an allocation or a growth of that size was refused.
func (t *Thread) Fail(size uint64, grow bool, origin Origin) {
	t.heap.ledger.mu.Lock()
	defer t.heap.ledger.unlock()
	t.heap.unpark()
	for _, b := range t.heap.books {
		r := b.recording
		r.scratch.stack = shorten(r.scratch.stack[:0], origin.Stack, Truncated, r.options.Depth)
		r.moments.fail(size, grow, r.scratch.stack)
	}
}
