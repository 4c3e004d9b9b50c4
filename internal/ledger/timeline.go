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
	sitesPerPoint = 24
	sitesShown    = 8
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
	sites        map[string]*site
}

// A site is the function that asked for blocks.
type site struct {
	name string
	live int64
}

type point struct {
	live, memory int64
	top          []site
}

func newTimeline() *timeline {
	return &timeline{step: 20 * time.Microsecond, sites: map[string]*site{}}
}

func (t *timeline) count(r *Recording, b *bucket, delta float64) {
	t.catchUp()
	if b.site == nil {
		name := tree.RootName
		if frames := r.namer(Query{}).frames(b.stack); len(frames) > 0 {
			name = frames[len(frames)-1].Name
		}
		if t.sites[name] == nil {
			t.sites[name] = &site{name: name}
		}
		b.site = t.sites[name]
	}
	bytes := int64(math.Round(delta))
	b.site.live += bytes
	t.live += bytes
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
		if t.points = append(t.points, present); len(t.points) == maxPoints {
			for i := range maxPoints / 2 {
				t.points[i] = t.points[2*i]
			}
			t.points, t.step = t.points[:maxPoints/2], 2*t.step
		}
	}
	return elapsed
}

func (t *timeline) present() point { return point{t.live, t.memory, largest(t.sites, sitesPerPoint)} }

func largest(sites map[string]*site, n int) []site {
	sorted := slices.SortedFunc(maps.Values(sites), func(a, b *site) int {
		return cmp.Or(cmp.Compare(b.live, a.live), strings.Compare(a.name, b.name))
	})
	var top []site
	for _, s := range sorted[:min(n, len(sorted))] {
		if s.live > 0 {
			top = append(top, *s)
		}
	}
	return top
}

// Timeline returns the timeline so far, which is empty unless it was asked for.
func (r *Recording) Timeline() tree.Timeline {
	r.ledger.source.Refresh()
	r.ledger.mu.Lock()
	defer r.ledger.unlock()
	var out tree.Timeline
	t := r.timeline
	if t == nil {
		return out
	}
	elapsed := t.catchUp()
	points := append(slices.Clone(t.points), t.present())
	highest := map[string]*site{}
	for _, p := range points {
		for _, s := range p.top {
			if highest[s.name] == nil || highest[s.name].live < s.live {
				highest[s.name] = &s
			}
		}
	}
	for _, s := range largest(highest, sitesShown) {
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
