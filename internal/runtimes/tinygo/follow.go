package tinygo

import (
	"context"
	"errors"

	"github.com/heapsample/heapsample/internal/ledger"
	"github.com/heapsample/heapsample/internal/probe"
	"github.com/heapsample/heapsample/internal/runtimes"
	"github.com/heapsample/heapsample/internal/wasmbin"
)

// sweptEvent is the first allocation after a whole collection. Its value is the address.
const sweptEvent = runtimes.Woken + 1

func (c *collector) Traits() runtimes.Traits {
	return runtimes.Traits{Deaths: ledger.Collected, MayHideDeaths: true, Probes: c.shown}
}

// Patch has marking leave a flag, which the next allocation finds as it returns.
//
//	(global.set $marked (global.get $watching))
//	...
//	(global.set $result)
//	(if (global.get $marked) (then
//	  (global.set $marked (i32.const 0))
//	  (call $event Runtime sweptEvent (global.get $result))))
//	(global.get $result)
func (c *collector) Patch(p *probe.Patcher) {
	watching, marked, result := runtimes.PatchWatch(p), p.AddGlobal(), p.AddGlobal()
	p.Before(c.mark, new(wasmbin.Writer).GlobalGet(watching).GlobalSet(marked).Bytes)
	w := new(wasmbin.Writer).GlobalSet(result).GlobalGet(marked).If(wasmbin.Void).I32Const(0).GlobalSet(marked)
	p.After(c.alloc, p.Notify(w, sweptEvent, result).Op(wasmbin.End).GlobalGet(result).Bytes)
	if c.collect != nil {
		p.Export(runtimes.Collect, wasmbin.KindFunc, *c.collect)
	}
}

func (c *collector) Follow(guest runtimes.Guest) runtimes.Follower {
	return follower{runtimes.NewWatch(guest), c.Layout}
}

type follower struct {
	runtimes.Watch
	layout Layout
}

func (f follower) Notice(_ context.Context, what int32, address uint64) {
	if what == runtimes.Woken {
		f.SetCurrent(false)
	} else {
		f.sweep(address)
	}
}

// sweep looks up which objects have survived.
func (f follower) sweep(fresh uint64) {
	survived, err := f.layout.Survivors(f.Memory(), fresh)
	if err != nil {
		f.HideDeaths(err.Error())
		return
	}
	heap := f.Thread().Heap()
	heap.BeginCollection()
	heap.FreeAllBut(survived)
	heap.EndCollection()
}

func (f follower) Collect(ctx context.Context) error {
	return f.Force(ctx, func(collect func([]uint64) error) error {
		if collect == nil {
			return errors.New("TinyGo's collector is inlined into its allocator")
		}
		if err := collect(nil); err != nil {
			return err
		}
		f.sweep(0)
		return nil
	})
}
