package sampler_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/tree"
)

// A bumper is an allocator that only hands out addresses.
type bumper struct {
	*sampler.Profiler
	next uintptr
}

func (a *bumper) take(size int) uintptr {
	a.next += uintptr(size+15) &^ 15
	a.Alloc(a.next, size)
	return a.next
}

func (a *bumper) keep(count, size int) {
	for range count {
		a.take(size)
		a.next += uintptr(size) // so that no two overlap, whatever follows
	}
}

//go:noinline
func keepsEarly(a *bumper) { a.keep(5000, 200) }

//go:noinline
func keepsLate(a *bumper) { a.keep(2000, 3000) }

//go:noinline
func churns(a *bumper, count, size int) {
	for range count {
		a.Free(a.take(size))
	}
}

func totalOf(p *tree.Profile, function string) tree.Estimate {
	ranked := p.Rank()
	if i := slices.IndexFunc(ranked, func(f tree.Function) bool { return strings.HasSuffix(f.Name, "."+function) }); i >= 0 {
		return ranked[i].Total
	}
	return tree.Estimate{}
}

func recordAuto(t *testing.T, seed uint64, program func(*bumper)) *sampler.Recording {
	a := &bumper{Profiler: sampler.New(), next: 1 << 20}
	recording, err := a.Start(sampler.Options{Interval: sampler.Auto, Seed: &seed, IncludeFreed: true})
	if err != nil {
		t.Fatal(err)
	}
	program(a)
	return recording
}

func view(t *testing.T, r *sampler.Recording, v tree.View) *tree.Profile {
	p, err := r.Snapshot(sampler.Query{View: v})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAutoIsExactOnASmallProgram(t *testing.T) {
	p := view(t, recordAuto(t, 1, func(a *bumper) { a.keep(1000, 28) }), tree.Live)
	if total := p.Root.Total(); p.Interval != sampler.Exact || total.Bytes != 28_000 || len(p.Warnings) > 0 {
		t.Errorf("%v bytes at an interval of %d, with warnings %q", total.Bytes, p.Interval, p.Warnings)
	}
}

// The churn meets the early samples in the free filter, so they are thinned.
func earlyAndLate(a *bumper) {
	keepsEarly(a)
	churns(a, 150_000, 400)
	keepsLate(a)
}

func TestAutoIsUnbiasedEarlyAndLate(t *testing.T) {
	seeds := uint64(200)
	if testing.Short() {
		seeds = 4
	}
	type figure struct {
		view     tree.View
		function string
		truth    float64
	}
	figures := []figure{
		{tree.Live, "keepsEarly", 1e6}, {tree.Live, "keepsLate", 6e6}, {tree.Peak, "keepsEarly", 1e6},
		{tree.Total, "keepsEarly", 1e6}, {tree.Total, "churns", 60e6}, {tree.Temporary, "churns", 60e6},
	}
	sums, covered := make([]tree.Estimate, len(figures)), 0
	for seed := range seeds {
		recording := recordAuto(t, seed, earlyAndLate)
		for i, f := range figures {
			p := view(t, recording, f.view)
			e := totalOf(p, f.function)
			sums[i] = sums[i].Add(e)
			if low, high := e.Bounds(p.WidestInterval()); low <= f.truth && f.truth <= high {
				covered++
			}
		}
	}
	for i, f := range figures {
		mean, stdErr := sums[i].Bytes/float64(seeds), sums[i].StdErr()/float64(seeds)
		if t.Logf("%v: %.0f ± %.0f", f, mean, stdErr); math.Abs(mean-f.truth) > 4*stdErr {
			t.Errorf("%v: the mean is %.0f ± %.0f", f, mean, stdErr)
		}
	}
	share := float64(covered) / float64(seeds) / float64(len(figures))
	if t.Logf("the bounds cover %.1f%%", 100*share); share < 0.94 && !testing.Short() {
		t.Error("that is too few")
	}
	if live, total := sums[0].Samples, sums[3].Samples; live > total*3/4 {
		t.Errorf("of %d early samples, %d are still in the filter", total, live)
	}
}

func TestAutoRepeatsAndEndsAtTheDefault(t *testing.T) {
	var profiles []*tree.Profile
	for range 2 {
		profiles = append(profiles, view(t, recordAuto(t, 7, func(a *bumper) {
			earlyAndLate(a)
			churns(a, 100_000, 10_000)
		}), tree.Live))
	}
	if a, b := profiles[0], profiles[1]; a.Root.Total() != b.Root.Total() || a.Interval != 512<<10 {
		t.Errorf("one seed gave %v and %v, at an interval of %d", a.Root.Total(), b.Root.Total(), a.Interval)
	}
}

//go:noinline
func freesABatch(a *bumper) {
	var blocks []uintptr
	for range 1000 {
		blocks = append(blocks, a.take(64))
	}
	for _, block := range blocks {
		a.Free(block)
	}
}

//go:noinline
func growsABuffer(a *bumper) {
	block := a.take(5000)
	a.Realloc(block, 9000, func() uintptr { return block })
}

func TestTemporaryBlocksAreThoseFreedWithinAKibibyte(t *testing.T) {
	a := &bumper{Profiler: sampler.New(), next: 1 << 20}
	recording, err := a.Start(sampler.Options{Interval: sampler.Exact, IncludeFreed: true})
	if err != nil {
		t.Fatal(err)
	}
	churns(a, 1000, 64)
	freesABatch(a)
	growsABuffer(a)
	p := view(t, recording, tree.Temporary)
	// Of the batch, the last block and the 16 before it.
	for function, want := range map[string]float64{"churns": 64_000, "freesABatch": 17 * 64, "growsABuffer": 5000} {
		if got := totalOf(p, function).Bytes; got != want {
			t.Errorf("%s has %v temporary bytes, want %v", function, got, want)
		}
	}
}
