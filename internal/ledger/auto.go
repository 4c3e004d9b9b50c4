package ledger

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/heapsample/heapsample/internal/filter"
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
// the guest for nothing. Each time that has cost about a millisecond, the samples that were
// in the way are drawn again at a wider interval. Those that cost nothing are all kept.
type thinning struct {
	// own is the free filter as it would be with no other record. It is empty unless the record thins.
	own filter.Filter
	// needlessFrees counts the frees that got through own and found no sample, since the last
	// time. inTheWay has a bit for each of their slots, and is nil if there were none.
	needlessFrees int
	inTheWay      *[filter.Slots / 64]uint64
	// patience doubles the wait each time that there was nothing to thin.
	patience uint
}

const needlessFreesAllowed = 10_000

// thins reports whether the record's samples may be thinned. A watcher has been told of
// each, and a collector's wait for its verdict.
func (rec *record) thins() bool {
	r := rec.recording
	return r.options.Interval == Auto && r.options.Watch == nil && rec.memory.layout.Deaths == Freed
}

// noteFree counts a free if it left the guest because of another block's sample, and thins if that is due.
func (rec *record) noteFree(address uint64, rng *rand.Rand) {
	slot := filter.Slot(address)
	if !rec.own.Has(slot) || rec.live.at(address) != nil {
		return
	}
	if rec.inTheWay == nil {
		rec.inTheWay = new([filter.Slots / 64]uint64)
	}
	rec.inTheWay[slot/64] |= 1 << (slot % 64)
	rec.needlessFrees++
	if rec.needlessFrees >= needlessFreesAllowed<<rec.patience {
		rec.thin(rng)
		rec.needlessFrees, rec.inTheWay = 0, nil
	}
}

// thin draws the samples that were in the way again, each at twice its interval, up to the
// present one. A sample that stays gains what the others lose on average, so nothing is
// biased, however they were chosen.
func (rec *record) thin(rng *rand.Rand) {
	r := rec.recording
	var addresses []uint64
	for address, s := range rec.live.all() {
		if slot := filter.Slot(address); rec.inTheWay[slot/64]>>(slot%64)&1 != 0 && r.intervalOf(&s) < r.rate() {
			addresses = append(addresses, address)
		}
	}
	rec.patience++
	if len(addresses) > 0 {
		rec.patience = 0
	}
	slices.Sort(addresses) // so that a seed gives the same samples
	for _, address := range addresses {
		var s sample
		rec.take(address, &s)
		rec.reweigh(&s, died)
		from := r.intervalOf(&s)
		to := min(max(2*from, stages[1].interval), r.rate())
		kept := to.chance(s.size, 0.5) / from.chance(s.size, 0.5)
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
