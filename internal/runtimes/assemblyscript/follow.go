package assemblyscript

import (
	"context"

	"github.com/heapsample/heapsample/internal/allocator"
	"github.com/heapsample/heapsample/internal/ledger"
	"github.com/heapsample/heapsample/internal/probe"
	"github.com/heapsample/heapsample/internal/runtimes"
	"github.com/heapsample/heapsample/internal/wasmbin"
)

// phaseEvent has the value 1 as a collection begins, and 0 as it ends.
const phaseEvent = runtimes.Woken + 1

func (c *collector) Traits() runtimes.Traits {
	return runtimes.Traits{Deaths: ledger.Collected, Probes: []allocator.Hook{c.shown}}
}

func (c *collector) Patch(p *probe.Patcher) {
	watching, phase := runtimes.PatchWatch(p), c.phase
	// (if (global.get $watching) (then (call $event Runtime phaseEvent (global.get $phase))))
	report := func(w *wasmbin.Writer) []byte {
		return p.Notify(w.GlobalGet(watching).If(wasmbin.Void), phaseEvent, phase).Op(wasmbin.End).Bytes
	}
	if !c.incremental {
		phase = p.AddGlobal()
		p.Before(c.function, report(new(wasmbin.Writer).I32Const(1).GlobalSet(phase)))
		p.After(c.function, report(new(wasmbin.Writer).I32Const(0).GlobalSet(phase)))
		p.Export(runtimes.Collect, wasmbin.KindFunc, c.function)
		return
	}
	p.AfterWrite(phase, report(new(wasmbin.Writer)))
	// The optimiser drops __collect unless it is exported. The first round may only
	// finish a collection that is under way.
	//
	//	(loop (drop (call $step)) (br_if 0 (global.get $phase)))  ;; twice
	body := new(wasmbin.Writer).U32(0) // no locals
	for range 2 {
		body.Op(wasmbin.Loop).Type(wasmbin.Void).Call(c.function).Op(wasmbin.Drop).GlobalGet(phase).BrIf(0).Op(wasmbin.End)
	}
	p.Export(runtimes.Collect, wasmbin.KindFunc, p.AddFunc(wasmbin.FuncType{}, body))
}

func (*collector) Follow(guest runtimes.Guest) runtimes.Follower {
	return follower{runtimes.NewWatch(guest)}
}

type follower struct{ runtimes.Watch }

func (f follower) Notice(_ context.Context, what int32, phase uint64) {
	switch heap := f.Thread().Heap(); {
	case what == runtimes.Woken:
		f.SetCurrent(false)
	case phase == 1:
		heap.BeginCollection()
	case phase == 0:
		if settled := heap.EndCollection(); settled {
			f.Rest()
		}
	}
}

func (f follower) Collect(ctx context.Context) error {
	return f.Force(ctx, func(collect func([]uint64) error) error { return collect(nil) })
}
