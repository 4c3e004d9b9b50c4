package ledger

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/heapsample/heapsample/tree"
)

// The bounds on a timeline's memory.
const (
	maxPoints     = 512
	bandsPerPoint = 24
	bandsShown    = 8
)

// A timeline reads the heap at evenly spaced moments. The heap changes only at
// events, so it needs no timer: each event first fills in the moments since the
// last. When the points run out, every other one goes and the step doubles.
//
// resize and stop do nothing on a nil timeline.
type timeline struct {
	start  time.Time // zero until there is a heap, so that compiling is left out
	step   time.Duration
	points []point
	end    time.Duration // 0 while it runs

	live, memory int64
	bands        map[string]*band
}

// A band is the live bytes of one function that asked for blocks.
type band struct {
	name string
	live int64
}

type point struct {
	live, memory int64
	top          []band
}

func newTimeline() *timeline {
	return &timeline{step: 20 * time.Microsecond, bands: map[string]*band{}}
}

func (t *timeline) count(r *Recording, b *bucket, delta float64) {
	t.catchUp()
	if b.band == nil {
		name := tree.RootName
		if frames := r.namer(Query{}).frames(b.stack); len(frames) > 0 {
			name = bandName(frames[len(frames)-1])
		}
		if t.bands[name] == nil {
			t.bands[name] = &band{name: name}
		}
		b.band = t.bands[name]
	}
	bytes := int64(math.Round(delta))
	b.band.live += bytes
	t.live += bytes
}

// bandName keeps the functions of different modules apart.
func bandName(f tree.Frame) string {
	if f.Module != "" {
		return f.Name + " (" + f.Module + ")"
	}
	return f.Name
}

func (t *timeline) resize(delta int64) {
	if t == nil {
		return
	}
	if t.start.IsZero() {
		t.start = time.Now()
	} else {
		t.catchUp()
	}
	t.memory += delta
}

func (t *timeline) stop() {
	if t != nil {
		t.end = t.catchUp()
	}
}

// catchUp adds the points that are due, and returns the time.
func (t *timeline) catchUp() time.Duration {
	if t.end != 0 || t.start.IsZero() {
		return t.end
	}
	elapsed := max(time.Since(t.start), 1)
	due := func() bool { return time.Duration(len(t.points))*t.step < elapsed }
	if !due() {
		return elapsed
	}
	for present := t.present(); due(); {
		t.points = append(t.points, present)
		if len(t.points) == maxPoints {
			for i := range maxPoints / 2 {
				t.points[i] = t.points[2*i]
			}
			t.points, t.step = t.points[:maxPoints/2], 2*t.step
		}
	}
	return elapsed
}

func (t *timeline) present() point { return point{t.live, t.memory, largest(t.bands, bandsPerPoint)} }

func largest(bands map[string]*band, n int) []band {
	sorted := slices.SortedFunc(maps.Values(bands), func(a, b *band) int {
		return cmp.Or(cmp.Compare(b.live, a.live), strings.Compare(a.name, b.name))
	})
	var top []band
	for _, s := range sorted[:min(n, len(sorted))] {
		if s.live > 0 {
			top = append(top, *s)
		}
	}
	return top
}

// Timeline returns the timeline so far, which is empty unless it was asked for.
func (r *Recording) Timeline() tree.Timeline {
	r.ledger.refresh()
	r.ledger.mu.Lock()
	defer r.ledger.unlock()
	var out tree.Timeline
	t := r.timeline
	if t == nil {
		return out
	}
	elapsed := t.catchUp()
	points := append(slices.Clone(t.points), t.present())
	highest := map[string]*band{}
	for _, p := range points {
		for _, s := range p.top {
			if highest[s.name] == nil || highest[s.name].live < s.live {
				highest[s.name] = &s
			}
		}
	}
	for _, s := range largest(highest, bandsShown) {
		out.Sites = append(out.Sites, s.name)
	}
	for i, p := range points {
		shares := make([]int64, len(out.Sites))
		for _, s := range p.top {
			if at := slices.Index(out.Sites, s.name); at >= 0 {
				shares[at] = s.live
			}
		}
		out.Points = append(out.Points, tree.Point{Time: min(time.Duration(i)*t.step, elapsed), Live: p.live, Memory: p.memory, Sites: shares})
	}
	return out
}
