package host

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tetratelabs/wazero/api"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// A Collector takes over Go's garbage collection, for the whole process, while a
// guest runs.
//
// Compiled guest code cannot be preempted. A collection that meets a spinning
// guest stops every goroutine for good, the one that handles signals too. Having
// wazero make loops interruptible doubles their cost. So collections happen only
// while the guest is held in a call to the host.
type Collector struct {
	// running is held while the guest's own code may run.
	running sync.Mutex
	wanted  atomic.Bool
	// holds is false for a guest that cannot be held. Threads may be waiting for one
	// another, and wazero's exception handlers make garbage without calling us. For
	// these a collection is merely rare.
	holds bool
}

const (
	garbageAllowed  = 64 << 20 // beyond as much again as is live
	lookEvery       = 20 * time.Millisecond
	spinningThreads = 64 // each keeps a processor, and the host needs one more
)

// CheckIn gives a collection its turn. Call it on the guest's goroutine.
func (c *Collector) CheckIn() {
	for c.wanted.Load() {
		c.running.Unlock()
		runtime.Gosched()
		c.running.Lock()
	}
}

func (c *Collector) around(f api.GoModuleFunc) api.GoModuleFunc {
	return func(ctx context.Context, caller api.Module, stack []uint64) {
		if c.holds {
			c.running.Unlock()
			defer c.running.Lock()
		}
		f(ctx, caller, stack)
	}
}

// guard takes over until the function that it returns is called.
func (c *Collector) guard(h *Host) (release func()) {
	if c == nil {
		return func() {}
	}
	c.holds = !h.threaded() && h.module.Section(wasmbin.TagSection) == nil && !h.module.ImportsAny(wasmbin.KindTag)
	processors := max(2, runtime.GOMAXPROCS(0))
	if h.threaded() {
		processors += spinningThreads
	}
	runtime.GOMAXPROCS(processors)
	limit := debug.SetMemoryLimit(math.MaxInt64)
	percent := debug.SetGCPercent(-1) // this waits for a collection in progress
	c.running.Lock()
	done := make(chan struct{})
	go c.watch(done)
	return func() {
		close(done)
		c.wanted.Store(false)
		c.running.Unlock()
		if !h.threaded() { // or else some may still be spinning
			debug.SetGCPercent(percent)
			debug.SetMemoryLimit(limit)
		}
	}
}

func (c *Collector) watch(done <-chan struct{}) {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	heap := func() uint64 {
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for live := heap(); ; {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		if heap() > 2*live+garbageAllowed {
			c.collect()
			live = heap()
		}
	}
}

func (c *Collector) collect() {
	if c.holds {
		c.wanted.Store(true)
		c.running.Lock()
		defer c.running.Unlock()
		c.wanted.Store(false)
	}
	runtime.GC()
}
