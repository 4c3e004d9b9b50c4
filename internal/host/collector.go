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
// while the guest is in a call to the host.
type Collector struct {
	// running is held while the guest's own code may run.
	running sync.Mutex
	wanted  atomic.Bool
	halted  atomic.Bool
}

const (
	lookEvery = 20 * time.Millisecond
	// A collection is wanted when the garbage is as large as the live heap, within
	// these bounds.
	leastGarbage, mostGarbage = 64 << 20, 512 << 20
	// Each thread that spins keeps a processor, and the host needs one more.
	spinningThreads = 64
)

// CheckIn runs a collection if one is wanted. Call it on the guest's goroutine.
func (c *Collector) CheckIn() {
	if c != nil && c.wanted.Load() && c.wanted.Swap(false) {
		debug.FreeOSMemory() // the garbage is mostly outgrown linear memory, too small to use again
	}
}

// Halt ends all collection, for a process that is about to exit.
func (c *Collector) Halt() { c.halted.Store(true) }

func (c *Collector) around(f api.GoModuleFunc) api.GoModuleFunc {
	if c == nil {
		return f
	}
	return func(ctx context.Context, caller api.Module, stack []uint64) {
		c.CheckIn()
		c.running.Unlock()
		defer c.running.Lock()
		f(ctx, caller, stack)
	}
}

// Guard calls run, within which must be every call into the guest.
func (c *Collector) Guard(h *Host, run func()) {
	processors := max(2, runtime.GOMAXPROCS(0))
	if h.threaded() {
		processors += spinningThreads
	}
	runtime.GOMAXPROCS(processors)
	limit := debug.SetMemoryLimit(math.MaxInt64)
	percent := debug.SetGCPercent(-1) // this waits for a collection in progress
	c.running.Lock()
	go c.watch(h.threaded(), h.module.Section(wasmbin.TagSection) != nil || h.module.ImportsAny(wasmbin.KindTag))
	defer func() {
		c.Halt()
		c.running.Unlock()
		if !h.threaded() { // or else some may still be spinning
			debug.SetGCPercent(percent)
			debug.SetMemoryLimit(limit)
		}
	}()
	run()
}

// watch asks for collections. Two kinds of guest must be collected as they run, so
// that is put off for as long as can be: threads, which may be waiting for one
// another, and one that catches exceptions, for which wazero makes garbage without
// calling us.
func (c *Collector) watch(threaded, catches bool) {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	start, before := sample[0].Value.Uint64(), uint64(0)
	for ; !c.halted.Load(); time.Sleep(lookEvery) {
		metrics.Read(sample)
		heap, live := sample[0].Value.Uint64(), sample[1].Value.Uint64()
		growing := heap > before+leastGarbage/64
		before = heap
		switch {
		case threaded:
			if heap > max(live, start)+mostGarbage {
				runtime.GC()
			}
		case catches && growing && c.wanted.Load() && heap > live+mostGarbage:
			c.wanted.Store(false)
			runtime.GC()
		case heap > live+min(max(live, leastGarbage), mostGarbage):
			if c.wanted.Store(true); c.running.TryLock() {
				c.CheckIn()
				c.running.Unlock()
			}
		}
	}
}
