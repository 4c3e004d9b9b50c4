package tree_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/heapsample/heapsample/tree"
)

const interval = 1 << 19

// sampled has a sample of a tiny block, at one site, for each ordinal.
func sampled(view tree.View, run string, ordinals ...uint64) *tree.Profile {
	var b tree.Builder
	for _, ordinal := range ordinals {
		e := tree.Estimate{Bytes: interval, Objects: interval, Variance: interval * interval, Samples: 1}
		b.Add(tree.Sample{Node: b.Node(stack("main keep")), Estimate: e, Size: 1, Ordinal: ordinal})
	}
	p := b.Profile()
	p.View, p.Interval, p.Run = view, interval, run
	return p
}

func span(from, to uint64) (ordinals []uint64) {
	for ; from < to; from++ {
		ordinals = append(ordinals, from)
	}
	return ordinals
}

func compare(t interface{ Fatal(...any) }, before, after *tree.Profile) *tree.Diff {
	diff, err := tree.Compare(before, after)
	if err != nil {
		t.Fatal(err)
	}
	return diff
}

func TestCompareCountsEveryBlock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := anyBlocks.Draw(t, "before"), anyBlocks.Draw(t, "after")
		p, q := build(before), build(after)
		p.Run = rapid.SampledFrom([]string{"", "x"}).Draw(t, "run")
		q.Run = p.Run
		diff := compare(t, p, q)
		old, now := count(before), count(after)
		for _, f := range diff.Functions {
			a, b := old[f.Name], now[f.Name]
			got := [...]float64{f.Self.Before.Bytes, f.Self.After.Bytes, f.Self.Net().Bytes, f.Total.Net().Bytes}
			if want := [...]float64{a[0], b[0], b[0] - a[0], b[1] - a[1]}; got != want || f.Self.Noise() != (a[0] == b[0]) {
				t.Fatalf("%s: got %v, want %v", f.Name, got, want)
			}
		}
		if maps.Copy(now, old); len(diff.Functions) != len(now) {
			t.Fatalf("%d functions, want %d", len(diff.Functions), len(now))
		}

		grown, got := map[string]float64{}, map[string]float64{}
		for sign, blocks := range map[int64][]block{-1: before, 1: after} {
			for _, k := range blocks {
				grown[strings.Join(k.names, "")] += float64(sign * k.size)
			}
		}
		maps.DeleteFunc(grown, func(_ string, bytes float64) bool { return bytes <= 0 })
		diff.Growth.Root.Walk(func(path []*tree.Node) {
			names := ""
			for _, n := range path[1:] {
				names += n.Name
			}
			if n := path[len(path)-1]; n.Self.Bytes != 0 || len(n.Children) == 0 && len(path) > 1 {
				got[names] = n.Self.Bytes
			}
		})
		if !maps.Equal(got, grown) {
			t.Fatalf("growth is %v, want %v", got, grown)
		}
	})
}

// Figures are in samples. Each variance has 4 added for what neither profile saw.
func TestNoise(t *testing.T) {
	for name, c := range map[string]struct {
		before, after *tree.Profile
		net, variance float64
		noise         bool
	}{
		"none to two":         {sampled(tree.Live, "x"), sampled(tree.Live, "y", 1, 2), 2, 6, true},
		"none to ten":         {sampled(tree.Live, "x"), sampled(tree.Live, "y", span(0, 10)...), 10, 14, false},
		"two runs":            {sampled(tree.Live, "x", span(0, 400)...), sampled(tree.Live, "y", span(3, 420)...), 17, 821, true},
		"no runs":             {sampled(tree.Live, "", span(0, 400)...), sampled(tree.Live, "", span(3, 420)...), 17, 821, true},
		"live snapshots":      {sampled(tree.Live, "x", span(0, 400)...), sampled(tree.Live, "x", span(3, 420)...), 17, 27, false},
		"one snapshot":        {sampled(tree.Live, "x", span(0, 400)...), sampled(tree.Live, "x", span(0, 400)...), 0, 4, true},
		"total snapshots":     {sampled(tree.Total, "x", span(0, 400)...), sampled(tree.Total, "x", span(900, 1320)...), 20, 24, false},
		"the later one first": {sampled(tree.Total, "x", span(0, 420)...), sampled(tree.Total, "x", span(0, 400)...), -20, 24, false},
		"peak snapshots":      {sampled(tree.Peak, "x", span(0, 400)...), sampled(tree.Peak, "x", span(0, 420)...), 20, 824, true},
	} {
		for range 2 {
			got := compare(t, c.before, c.after).Total
			if net := got.Net(); net.Bytes != c.net*interval || net.Variance != c.variance*interval*interval || got.Noise() != c.noise {
				t.Errorf("%s: net %g, variance %g, noise %v", name, net.Bytes/interval, net.Variance/interval/interval, got.Noise())
			}
			c.before.Interval, c.after.Interval = 0, 0 // unstated, it follows from the variances
		}
	}
}

func TestExcessOfSnapshots(t *testing.T) {
	// 90 samples are shared, 10 lost and 30 gained.
	got := compare(t, sampled(tree.Live, "x", span(0, 100)...), sampled(tree.Live, "x", span(10, 130)...)).Total.Excess(3)
	if got.Bytes != (120-300)*interval || got.Variance != (4*90+9*(10+2)+30+2)*interval*interval {
		t.Errorf("excess %g, variance %g", got.Bytes/interval, got.Variance/interval/interval)
	}
}

func TestCompareRefusesOtherViews(t *testing.T) {
	if _, err := tree.Compare(sampled(tree.Live, ""), sampled(tree.Total, "")); err == nil {
		t.Error("live was compared with total")
	}
	compare(t, sampled("", ""), sampled(tree.Live, ""))
}

func TestMatchAcrossBuilds(t *testing.T) {
	profile := func(sizes map[tree.Frame]int64) *tree.Profile {
		var b tree.Builder
		for f, size := range sizes {
			b.Add(tree.Sample{Node: b.Node([]tree.Frame{f}), Estimate: exact(size)})
		}
		return b.Profile()
	}
	before := profile(map[tree.Frame]int64{
		{Name: "load", File: "/ci/1/old.c", Line: 5}: 10, {Name: "app::run::h0123456789abcdef"}: 20,
		{Name: "init", File: "/ci/1/a.c", Line: 1}: 30, {Name: "init", File: "/ci/1/b.c", Line: 1}: 40,
		{Name: "byLine", File: "c.c", Line: 1}: 50, {Name: "gone"}: 60, {File: "(script 80)"}: 70,
	})
	after := profile(map[tree.Frame]int64{
		{Name: "load", File: "new.c", Line: 9}: 11, {Name: "app::run::hfedcba9876543210.llvm.42"}: 22,
		{Name: "init", File: `C:\2\a.c`, Line: 2}: 33, {Name: "init", File: `C:\2\b.c`, Line: 2}: 44,
		{Name: "byLine", File: "c.c", Line: 2}: 25, {Name: "byLine", File: "c.c", Line: 3}: 30,
		{File: "(script 81)"}: 76, {Name: "wasm-function[3]"}: 7,
	})
	diff := compare(t, before, after)
	var got []string
	for _, f := range diff.Functions {
		got = append(got, fmt.Sprintf("%.8s %s:%d %+g", f.Name, f.File, f.Line, f.Self.Net().Bytes))
	}
	want := []string{"wasm-fun :0 +7", " (script 81):0 +6", "byLine c.c:0 +5", `init C:\2\b.c:2 +4`, `init C:\2\a.c:2 +3`, "app::run :0 +2", "load new.c:9 +1", "gone :0 -60"}
	if !slices.Equal(got, want) || len(diff.Warnings) != 1 {
		t.Errorf("got %q with warnings %q, want %q and one warning", got, diff.Warnings, want)
	}
}
