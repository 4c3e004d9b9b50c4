package wazeroheap

import (
	"context"
	"sync"

	"github.com/tetratelabs/wazero/api"

	"github.com/heapsample/heapsample/internal/ledger"
	"github.com/heapsample/heapsample/internal/probe"
	"github.com/heapsample/heapsample/internal/runtimes/golang"
)

// A goInstance joins a Go guest to wazero and to the ledger. It is the guest's
// Machine and Books, and the ledger's Mirror.
type goInstance struct {
	*instance
	guest     *golang.Guest
	registers [golang.Registers]api.MutableGlobal
	ctx       context.Context // of the call in progress

	mu    sync.Mutex
	limit api.MutableGlobal
}

func newGoInstance(in *instance, limit api.MutableGlobal) *goInstance {
	program := in.profiler.program
	g := &goInstance{instance: in, limit: limit}
	for i, name := range probe.Registers {
		g.registers[i] = in.module.ExportedGlobal(program.probed.Name(name)).(api.MutableGlobal)
	}
	g.guest = program.plan.Go.NewGuest(g, g)
	return g
}

func (g *goInstance) notice(ctx context.Context, what int32, value uint64) {
	point := golang.Point(what)
	// The request is withdrawn before it is acted on, so that a new one is not lost.
	if (point == golang.Refill || point == golang.Wake && g.guest.Ready()) && !g.walker.Interpreted {
		g.setWake(0)
	}
	defer g.during(ctx)()
	g.guest.Handle(point, value)
}

func (g *goInstance) collect(ctx context.Context) error {
	defer g.during(ctx)()
	return g.guest.Collect()
}

func (g *goInstance) during(ctx context.Context) (end func()) {
	outer := g.ctx
	g.ctx = ctx
	return func() { g.ctx = outer }
}

func (g *goInstance) goOrigin(ctx context.Context) ledger.Origin {
	stack, whole := g.guest.Stack()
	if !whole {
		g.Warn("some Go stacks could not be read to their end, and lack their outer frames")
		stack = append(stack, ledger.Truncated)
	}
	return ledger.Origin{Stack: stack, Context: ctx}
}

func (g *goInstance) setWake(value int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.limit.Set(uint64(value))
}

// SetLimit cannot write the countdown, which is in memory that the guest may be
// using. It asks for an event in which that can be done.
func (g *goInstance) SetLimit(limit int64) {
	if limit < 0 {
		g.setWake(limit)
	}
}

// Mark has nothing to do: the runtime reports the deaths of sampled blocks alone.
func (*goInstance) Mark(uint32, bool) {}

// sampled is never called: Go has no hooks.
func (*goInstance) sampled() {}

func (g *goInstance) Memory() golang.Memory { return bytesOf(g.memory) }

func (g *goInstance) Get(r golang.Register) uint64 { return uint64(uint32(g.registers[r].Get())) }

func (g *goInstance) Set(r golang.Register, value uint64) { g.registers[r].Set(value) }

func (g *goInstance) Resume() func(place, function uint64) error {
	resume := g.module.ExportedFunction(g.profiler.program.probed.Name(probe.Resume))
	ctx, params := context.WithValue(g.ctx, collectingKey{}, g.instance), make([]uint64, 2)
	return func(place, function uint64) error {
		params[0], params[1] = place, function
		return resume.CallWithStack(ctx, params)
	}
}

func (g *goInstance) Limit() int64 { return g.thread.Limit() }

func (g *goInstance) Alloc(address uint64, size, end int64) (sampled bool) {
	if g.thread.Due(end) {
		g.thread.Alloc(ledger.Allocation{Address: address, Size: size, End: end}, func() ledger.Origin {
			sampled = true
			return g.goOrigin(g.ctx)
		})
	}
	return sampled
}

func (g *goInstance) Drew(interval, end int64) (exists, sampled bool) {
	return g.thread.Drew(interval, end)
}
func (g *goInstance) Free(address uint64)     { g.heap.Free(address) }
func (g *goInstance) Following() bool         { return g.heap.Following() }
func (g *goInstance) BeginCollection()        { g.heap.BeginCollection() }
func (g *goInstance) EndCollection()          { g.heap.EndCollection() }
func (g *goInstance) Warn(warning string)     { g.profiler.program.warn(warning) }
func (g *goInstance) SetCurrent(current bool) { g.setCurrent(current) }
