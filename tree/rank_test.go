package tree_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/heapsample/heapsample/tree"
)

// A block is the truth that a profile is built from.
type block struct {
	names  []string
	size   int64
	thread string
}

// With three names, most stacks recurse.
var anyBlocks = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) block {
	return block{
		rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 6).Draw(t, "stack"),
		rapid.Int64Range(1, 1000).Draw(t, "size"),
		rapid.SampledFrom([]string{"1", "2"}).Draw(t, "thread"),
	}
}), 0, 20)

func build(blocks []block) *tree.Profile {
	var b tree.Builder
	for i, k := range blocks {
		b.Add(tree.Sample{Node: b.Node(stack(strings.Join(k.names, " "))), Estimate: exact(k.size), Size: k.size, Ordinal: uint64(i + 1), Labels: map[string]string{"thread": k.thread}})
	}
	p := b.Profile()
	p.View, p.Interval = tree.Live, 1
	return p
}

// count gives each function's self and total bytes, block by block.
func count(blocks []block) map[string][2]float64 {
	sums := map[string][2]float64{}
	for _, k := range blocks {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(k.names))) {
			sum := sums[name]
			if sum[1] += float64(k.size); name == k.names[len(k.names)-1] {
				sum[0] += float64(k.size)
			}
			sums[name] = sum
		}
	}
	return sums
}

func checkProfile(t *rapid.T, p *tree.Profile, blocks []block) {
	got, ranked := map[string][2]float64{}, p.Rank()
	for i, f := range ranked {
		got[f.Name] = [2]float64{f.Self.Bytes, f.Total.Bytes}
		if i > 0 && f.Self.Bytes > ranked[i-1].Self.Bytes {
			t.Fatalf("out of order: %v", ranked)
		}
	}
	if want := count(blocks); !maps.Equal(got, want) || len(p.Samples) != len(blocks) {
		t.Fatalf("got %v in %d samples, want %v in %d", got, len(p.Samples), want, len(blocks))
	}
	for i, s := range p.Samples {
		if s.Size != blocks[i].size || s.Labels["thread"] != blocks[i].thread || i > 0 && s.Ordinal <= p.Samples[i-1].Ordinal {
			t.Fatalf("sample %+v stands for %v", s, blocks[i])
		}
	}
}

func TestRankFilterAndMerge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, second := anyBlocks.Draw(t, "first"), anyBlocks.Draw(t, "second")
		p := build(first)
		part := p.Filter(func(s tree.Sample) bool { return s.Labels["thread"] == "1" })
		checkProfile(t, part, slices.DeleteFunc(slices.Clone(first), func(k block) bool { return k.thread != "1" }))
		sum, err := tree.Merge(p, build(second))
		if err != nil {
			t.Fatal(err)
		}
		checkProfile(t, sum, slices.Concat(first, second))
		checkProfile(t, p, first)
	})
}

func TestSamplesThatDoNotAddUp(t *testing.T) {
	p := parser(50)
	p.Samples = p.Samples[1:]
	sum, err := tree.Merge(p)
	if err != nil {
		t.Fatal(err)
	}
	var summed float64
	for _, s := range p.Sums() {
		summed += s.Bytes
	}
	all := p.Filter(func(tree.Sample) bool { return true })
	if got := []float64{summed, sum.Root.Total().Bytes, all.Root.Total().Bytes}; !slices.Equal(got, []float64{350, 350, 350}) {
		t.Errorf("Sums, Merge and Filter give %v, want 350", got)
	}
}

func TestMergeOfRelatedProfiles(t *testing.T) {
	for _, c := range []struct {
		runs     [2]string
		seeds    [2]uint64
		variance float64
		warnings int
	}{
		{[2]string{"x", "y"}, [2]uint64{1, 2}, 2, 0},
		{[2]string{"x", "y"}, [2]uint64{1, 1}, 4, 0}, // twice one figure has four times its variance
		{[2]string{"x", "x"}, [2]uint64{1, 1}, 4, 1},
	} {
		a, b := sampled(tree.Live, c.runs[0], 1), sampled(tree.Live, c.runs[1], 1)
		a.Seed, b.Seed = c.seeds[0], c.seeds[1]
		sum, err := tree.Merge(a, b)
		if err != nil {
			t.Fatal(err)
		}
		if got := sum.Root.Total().Variance / (interval * interval); got != c.variance || len(sum.Warnings) != c.warnings || sum.Run != "" {
			t.Errorf("%v: variance %g, warnings %q, run %q", c, got, sum.Warnings, sum.Run)
		}
	}
}

func TestMergeOfUnlikeProfiles(t *testing.T) {
	if sum, err := tree.Merge(parser(1), sampled(tree.Live, "", 1)); err != nil || sum.Interval != 0 {
		t.Errorf("mixed intervals gave %+v, %v", sum, err)
	}
	if _, err := tree.Merge(parser(1), sampled(tree.Peak, "", 1)); err == nil {
		t.Error("different views were merged")
	}
	if _, err := tree.Merge(); err == nil {
		t.Error("nothing was merged")
	}
}
