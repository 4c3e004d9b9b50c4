package wazeroheap

import (
	"context"
	"fmt"

	"github.com/tetratelabs/wazero/api"
)

// Collect runs the garbage collector of a Go, AssemblyScript or TinyGo instance, so
// that the live view shows the heap as it is now. Otherwise that view is as of the last
// collection, and says so in its Warnings. A Go program is collected when it exits
// without being asked. Where memory is not collected, Collect does nothing.
//
// It is a call into the guest: no other goroutine may be calling the instance, and
// it must not have trapped. A Go guest's goroutines and finalizers do not run.
func (p *Profiler) Collect(ctx context.Context, module api.Module) error {
	in, err := p.instance(module)
	if err != nil || in.collector == nil {
		return err
	}
	if err := in.collector.collect(ctx); err != nil {
		return fmt.Errorf("cannot force a collection: %w", err)
	}
	return nil
}

// A collector is the part of an instance that knows its garbage-collected runtime.
type collector interface {
	// notice acts on an event of kind probe.Runtime.
	notice(ctx context.Context, what int32, value uint64)
	// sampled follows each event of a hook.
	sampled()
	collect(ctx context.Context) error
}

// collectingKey finds the instance that is being collected. The collection needs
// its events even if the profiler is closed meanwhile.
type collectingKey struct{}

// setCurrent notes whether the last collection describes the heap. While it does,
// the guest is asked to report when it next runs.
func (in *instance) setCurrent(current bool) {
	if current {
		in.thread.Wake()
	}
	if current || in.current {
		in.current = current
		in.heap.SetCurrent(current)
	}
}
