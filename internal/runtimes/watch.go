package runtimes

import (
	"context"

	"github.com/heapsample/heapsample/internal/probe"
	"github.com/heapsample/heapsample/internal/wasmbin"
)

// This file has what is common to the runtimes whose blocks come from ordinary hooks,
// and whose collector only has to be watched.

// The exports of such a module.
const (
	// Collect makes a whole collection. It is absent if none can be forced.
	Collect probe.Export = "collect"
	// watching is an i32 global. Collections are reported while it is not 0.
	watching probe.Export = "follow"
)

// Woken is the event of a call from the host, while Limit is negative. A runtime's own
// events follow it.
const Woken int32 = 0

// PatchWatch adds what a Watch needs, and returns the global that says whether
// collections are to be reported.
func PatchWatch(p *probe.Patcher) (global uint32) {
	global = p.AddGlobal()
	p.Export(watching, wasmbin.KindGlobal, global)
	p.WakeOnExports(Woken)
	return global
}

// A Watch is the common part of a Follower. It has collections reported only while one
// could change some figure, since a small heap is collected too often to report them all.
type Watch struct {
	Guest
	watching Global
}

// NewWatch returns the Watch of an instance.
func NewWatch(guest Guest) Watch { return Watch{guest, guest.Global(watching)} }

// Hooked is part of Follower.
func (w Watch) Hooked() { w.watching.Set(1) }

// Rest stops the reports until a block is next sampled or freed.
func (w Watch) Rest() { w.watching.Set(0) }

// Force calls collect, unless a collection could change no figure.
func (w Watch) Force(ctx context.Context, collect func(export func([]uint64) error) error) error {
	if w.Thread().Heap().Following() {
		if err := collect(w.Function(ctx, Collect)); err != nil {
			return err
		}
	}
	w.SetCurrent(true)
	return nil
}
