package wazeroheap_test

import (
	"context"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/sampler/wazeroheap"
	"github.com/heapsample/heapsample/tree"
)

// below calls f under so many more Go frames.
func below(frames int, f func()) {
	if frames == 0 {
		f()
	} else {
		below(frames-1, f)
	}
}

func TestAnOuterCallIsFoundHoweverFarOffItIs(t *testing.T) {
	r := newRig(t, wazero.NewRuntimeConfig(), "service")
	visit := func(_ context.Context, m api.Module) { below(5000, func() { call(m, "hold", 1, 77) }) }
	must(r.runtime.NewHostModuleBuilder("env").NewFunctionBuilder().WithFunc(visit).Export("visit").Instantiate(r.ctx))
	recording, module := must(r.Start(exact)), r.instance("")
	below(5000, func() { call(module, "hold", 1, 10) })
	call(module, "call_host")
	got := map[string]float64{}
	for _, outermost := range must(recording.Stop()).Root.Children {
		got[outermost.Name] = outermost.Total().Bytes
	}
	expect(t, got, map[string]float64{"hold": 10, tree.TruncatedName: 77})
}

func TestOnlyAVeryDeepHostStackLosesItsOuterEnd(t *testing.T) {
	for _, c := range []struct {
		frames, depth int
		outermost     string
	}{{500, 8, "testing.tRunner"}, {5000, 8, tree.TruncatedName}, {5000, 1000, "testing.tRunner"}} {
		r := rigWith(t, wazero.NewRuntimeConfig(), guest("service"), wazeroheap.Config{HostFrames: true})
		provideVisit(r.ctx, r.runtime)
		recording, module := must(r.Start(sampler.Options{Interval: sampler.Exact, Depth: c.depth})), r.instance("")
		below(c.frames, func() { call(module, "hold", 1, 10) })
		expect(t, stackOf(must(recording.Stop()), "hold")[0], c.outermost)
	}
}
