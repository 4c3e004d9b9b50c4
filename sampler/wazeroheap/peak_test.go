//go:build !race

// This runs on one goroutine, and would take minutes under the race detector.

package wazeroheap_test

import (
	"math"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/tree"
)

func TestPeakOfAFlatHeapIsNotItsNoise(t *testing.T) {
	const seeds, truth = 60, 10 << 20
	r := newRig(t, wazero.NewRuntimeConfig(), "known")
	var peak, naive float64
	for seed := range uint64(seeds) {
		var live, highest float64
		recording := r.play(sampler.Options{Seed: &seed, Watch: func(e tree.Event) {
			if live += e.Bytes; e.Freed {
				live -= 2 * e.Bytes
			}
			highest = max(highest, live)
		}}, "flat")
		peak += view(recording, tree.Peak).Root.Total().Bytes / seeds / truth
		naive += highest / seeds / truth
	}
	t.Logf("mean peak %+.1f%%, naive maximum %+.1f%%", 100*peak-100, 100*naive-100)
	if math.Abs(peak-1) > 0.15 || naive < 1.5 {
		t.Error("the peak is off, or the test no longer tells it from the naive maximum")
	}
	expect(t, bytesBy(view(r.play(exact, "flat"), tree.Peak), function), map[string]int64{"flat": truth})
}
