package wazeroheap_test

import (
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/tree"
)

// slots.c frees and allocates in an order that can be worked out here.
func TestExactModeFollowsRandomSlots(t *testing.T) {
	var sizes [4096]int64
	var live, peak, total int64
	for x, turn := uint32(1), 0; turn < 30000; turn++ {
		x ^= x << 13
		x ^= x >> 17
		x ^= x << 5
		size := int64(16 + (x>>12)%113)
		live, total, sizes[x%4096] = live+size-sizes[x%4096], total+size, size
		peak = max(peak, live)
	}
	onBothEngines(t, func(t *testing.T, engine wazero.RuntimeConfig) {
		recording := newRig(t, engine, "slots").play(sampler.Options{Interval: sampler.Exact, IncludeFreed: true}, "30000")
		for v, want := range map[tree.View]int64{tree.Live: live, tree.Peak: peak, tree.Total: total} {
			expect(t, bytesBy(view(recording, v), function), map[string]int64{"main": want})
		}
	})
}

// A watcher makes the ledger take the long way for every block.
func TestTheShortWayOfExactModeChangesNoView(t *testing.T) {
	for _, run := range []string{"slots 20000", "known leak churn zeroed reallocs aligned malloc_fails spike"} {
		words := strings.Fields(run)
		r := newRig(t, wazero.NewRuntimeConfig(), words[0])
		options := sampler.Options{Interval: sampler.Exact, IncludeFreed: true}
		short := r.play(options, words[1:]...)
		options.Watch = func(tree.Event) {}
		long := r.play(options, words[1:]...)
		for _, v := range []tree.View{tree.Live, tree.Peak, tree.Total, tree.Temporary} {
			got, want := view(short, v), view(long, v)
			if want.Root.Total().Samples == 0 {
				t.Errorf("%s: the %s view is empty", run, v)
			}
			expect(t, got.Root.Total(), want.Root.Total())
			expect(t, bytesBy(got, function), bytesBy(want, function))
			expect(t, got.Warnings, want.Warnings)
		}
	}
}
