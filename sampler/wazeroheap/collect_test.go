package wazeroheap_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"

	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/tree"
)

// collectedRig has an AssemblyScript guest, which wazero closes when a call's context ends.
func collectedRig(t *testing.T, engine wazero.RuntimeConfig) *rig {
	r := newRig(t, engine.WithCloseOnContextDone(true), "collected/heap-release")
	must(r.runtime.NewHostModuleBuilder("env").NewFunctionBuilder().WithFunc(func(_, _, _, _ uint32) {}).Export("abort").Instantiate(r.ctx))
	return r
}

func TestACancelledCollectionLeavesTheInstanceOpen(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine wazero.RuntimeConfig) {
		r := collectedRig(t, engine)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		recording := must(r.Start(sampler.Options{Interval: sampler.Exact, Watch: func(e tree.Event) {
			if e.Freed && e.Size == 1000 { // only the forced collection frees these
				cancel()
			}
		}}))
		module := r.instance("")
		call(module, "leak", 3)
		call(module, "forget")
		expect(t, r.Collect(ctx, module), nil)
		expect(t, ctx.Err() != nil, true)

		call(module, "leak", 10)
		expect(t, errors.Is(r.CollectAll(ctx), context.Canceled), true)
		must(0, r.CollectAll(t.Context()))
		expect(t, view(recording, tree.Live).Root.Total().Bytes, 10*1008)
	})
}

// A returnListener is told each time that a function returns normally.
type returnListener struct {
	experimental.FunctionListenerFunc
	returned func()
}

func (l returnListener) NewFunctionListener(api.FunctionDefinition) experimental.FunctionListener {
	return l
}

func (returnListener) Before(context.Context, api.Module, api.FunctionDefinition, []uint64, experimental.StackIterator) {
}

func (l returnListener) After(context.Context, api.Module, api.FunctionDefinition, []uint64) {
	l.returned()
}

func TestADeadlineDuringACollectionEndsTheInterruptedCall(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine wazero.RuntimeConfig) {
		r := collectedRig(t, engine)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var module api.Module
		recording := must(r.Start(sampler.Options{Interval: sampler.Exact, Watch: func(e tree.Event) {
			for e.Freed && e.Size == 1000 && !module.IsClosed() { // only the forced collection frees these
				cancel()
				time.Sleep(time.Millisecond)
			}
		}}))
		// wazero tells the close notifier as it frees the memory.
		var freed, ranOn bool
		setup := experimental.WithCloseNotifier(t.Context(), experimental.CloseNotifyFunc(func(context.Context, uint32) { freed = true }))
		setup = experimental.WithFunctionListenerFactory(setup, returnListener{returned: func() { ranOn = ranOn || freed }})
		module = must(r.runtime.Instantiate(r.Context(setup), r.Wasm()))
		call(module, "leak", 3)
		call(module, "forget")
		notWaiting, stop := context.WithCancel(t.Context())
		stop()
		expect(t, recording.Collect(notWaiting) != nil, true) // the request stands

		_, err := module.ExportedFunction("churn").Call(ctx, 100)
		if exit, ok := errors.AsType[*sys.ExitError](err); !ok || exit.ExitCode() != sys.ExitCodeContextCanceled {
			t.Errorf("the call ended with %v, and not as a cancelled call does", err)
		}
		if !freed || ranOn {
			t.Errorf("the memory was freed: %v; the guest ran on after that: %v", freed, ranOn)
		}
	})
}
