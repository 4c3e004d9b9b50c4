package ledger

import (
	"math/rand/v2"
	"testing"

	"github.com/heapsample/heapsample/internal/heapwalk"
)

// alarmed samples a heap of blocks of mixed sizes, of which a share is hidden from the
// sampler, and reports whether a comparison with its chunks raises an alarm.
func alarmed(seed uint64, rate interval, blocks int, hidden float64) bool {
	rng := rand.New(rand.NewPCG(seed, 0))
	c := &comparison{widest: rate}
	var chunks []heapwalk.Chunk
	var at int64
	for range blocks {
		size := int64(16) << rng.IntN(13)
		// The chunk gives the size away, which leaves the test of chance no margin.
		chunks = append(chunks, heapwalk.Chunk{Start: at, End: at + size, Block: at, Least: size, Likely: size, Most: size})
		if rng.Float64() >= hidden && rate.gap(rng) < size {
			c.blocks = append(c.blocks, block{address: at, size: size})
		}
		at += size
	}
	_, _ = compare(Books{Walk: func(visit func(heapwalk.Chunk)) (heapwalk.Totals, error) {
		for _, chunk := range chunks {
			visit(chunk)
		}
		return heapwalk.Totals{}, nil
	}}, []*comparison{c})
	return c.tooFewSampled()
}

func TestChanceRaisesNoAlarmAndAShortfallDoes(t *testing.T) {
	for seed := range uint64(300) {
		for _, rate := range []interval{1 << 10, 16 << 10, 512 << 10} {
			for _, blocks := range []int{3, 100, 1000} {
				if alarmed(seed, rate, blocks, 0) {
					t.Fatalf("a false alarm with seed %d, for %d blocks at %d", seed, blocks, rate)
				}
			}
		}
		if !alarmed(seed, 16<<10, 1000, 0.7) {
			t.Fatalf("no alarm with seed %d, though most blocks are hidden", seed)
		}
	}
}
