package ledger

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Auto is the interval that tunes itself. It starts by recording every block, and widens
// to DefaultInterval as samples are taken, so that their number and cost stay bounded.
//
// Each sample is weighed by the interval at which it was drawn. That interval depends only
// on what came before the block, so every weight stays unbiased.
const Auto = math.MinInt64

// A stage is a number of samples to take at one interval.
type stage struct {
	interval interval
	samples  int
}

// stages lead up to DefaultInterval. Most samples go to the first 20 MB, so that the live
// heap of a small program, which is a small part of all that it allocates, is well covered.
var stages = []stage{
	{Exact, 2000}, {512, 2000}, {1 << 10, 2000}, {2 << 10, 2500}, {4 << 10, 3000},
	{8 << 10, 700}, {16 << 10, 700}, {32 << 10, 700}, {64 << 10, 700}, {128 << 10, 700}, {256 << 10, 700},
}

// tuning is how far an Auto recording has got. It is zero in any other.
type tuning struct {
	// stages are those that are left, the present one first.
	stages []stage
	// taken counts the samples of the present one.
	taken int
}

// rate returns the interval at which gaps are drawn now.
func (r *Recording) rate() interval {
	if len(r.tuning.stages) > 0 {
		return r.tuning.stages[0].interval
	}
	return r.interval
}

// tune counts a block that held a point.
func (r *Recording) tune() {
	t := &r.tuning
	if len(t.stages) == 0 {
		return
	}
	t.taken++
	if t.taken == t.stages[0].samples {
		t.stages, t.taken = t.stages[1:], 0
	}
}

// Widen notes that a host which tunes the interval itself has come to that one.
func (l *Ledger) Widen(to int64) {
	l.mu.Lock()
	defer l.unlock()
	for _, r := range l.recordings {
		r.widest = max(r.widest, min(interval(to), r.interval))
	}
}

// thinning is what a record keeps in order to thin its early samples.
//
// Those that stay live can fill the free filter, and then the frees of other blocks leave
// the guest for nothing. Each time that has cost about a millisecond, the finest samples
// are drawn again at a wider interval. A heap in which they cost nothing keeps them all.
type thinning struct {
	// needlessFrees counts the frees that found no sample, since the last time.
	needlessFrees int
	// finest is 0, or the interval to which the samples were last thinned.
	finest interval
}

const needlessFreesAllowed = 10_000

// thins reports whether the record may have samples to thin. A watcher has been told of
// each, and a collector's wait for its verdict.
func (rec *record) thins() bool {
	r := rec.recording
	return r.options.Interval == Auto && rec.finest < r.rate() && r.options.Watch == nil && rec.memory.layout.Deaths == Freed
}

// noteNeedlessFree counts a free that found no sample, and thins if that is due.
func (rec *record) noteNeedlessFree(rng *rand.Rand) {
	rec.needlessFrees++
	if rec.needlessFrees == needlessFreesAllowed {
		rec.needlessFrees, rec.finest = 0, min(max(2*rec.finest, stages[1].interval), rec.recording.rate())
		rec.thin(rec.finest, rng)
	}
}

// thin draws the live samples again as if at that interval, where theirs was finer. To drop
// points of a Poisson process at random leaves a sparser one, so nothing is biased.
func (rec *record) thin(to interval, rng *rand.Rand) {
	r := rec.recording
	var addresses []uint64
	for address, s := range rec.live.all() {
		if r.intervalOf(&s) < to {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses) // so that a seed gives the same samples
	for _, address := range addresses {
		var s sample
		rec.take(address, &s)
		rec.reweigh(&s, died)
		kept := to.chance(s.size, 0.5) / r.intervalOf(&s).chance(s.size, 0.5)
		for half := range s.halves {
			s.halves[half] = s.halves[half] && rng.Float64() < kept
		}
		if s.halves[0] || s.halves[1] {
			s.drawnAt = float32(to)
			rec.put(address, &s)
			rec.reweigh(&s, born)
		}
	}
}

// reweigh adds a sample to the live heap or takes it out, though its block is unchanged.
func (rec *record) reweigh(s *sample, sign int64) {
	weight := rec.recording.weigh(s)
	if sign == died {
		weight = negate(weight)
	}
	rec.recording.moments.changeOccupied(s, weight)
	rec.changeLive(s, weight)
}
