package golang

import (
	"context"
	"sync"

	"github.com/heapsample/heapsample/internal/allocator"
	"github.com/heapsample/heapsample/internal/ledger"
	"github.com/heapsample/heapsample/internal/probe"
	"github.com/heapsample/heapsample/internal/runtimes"
	"github.com/heapsample/heapsample/internal/stack"
	"github.com/heapsample/heapsample/internal/symbol"
	"github.com/heapsample/heapsample/tree"
)

// Recognise is a runtimes.Finder.
func Recognise(s *allocator.Survey) (runtimes.Runtime, error) {
	r, err := Find(s.Module())
	if r == nil {
		return nil, err
	}
	m := &module{Runtime: r}
	m.sites = stack.NewTable(m)
	return m, nil
}

// A module is a Runtime as the profiler uses it, and the stack.Code of its stacks.
type module struct {
	*Runtime
	sites *stack.Table
}

func (m *module) Traits() runtimes.Traits {
	traits := runtimes.Traits{
		Deaths:     ledger.Collected,
		Unhookable: "Go functions do not pass their arguments as wasm parameters",
		Static:     &tree.Part{Bytes: m.StaticSize(), Certainty: tree.Exact},
	}
	for _, p := range m.Probes {
		traits.Probes = append(traits.Probes, allocator.Hook{Role: allocator.Role(p.Role), Func: p.Func, Name: p.Name, Evidence: m.Version + ": " + p.Purpose})
	}
	return traits
}

func (*module) Plumbing(frame tree.Frame) bool { return symbol.Plumbing(frame) }

func (m *module) Follow(instance runtimes.Guest) runtimes.Follower {
	f := &follower{Guest: instance, module: m, limit: instance.Global(probe.Limit)}
	for i, name := range registerExports {
		f.registers[i] = instance.Global(name)
	}
	f.guest = m.NewGuest(f, f)
	return f
}

// A follower joins a Guest to its host and to the ledger. It is the Guest's Machine
// and Books, and the ledger's Mirror.
type follower struct {
	runtimes.Guest
	module    *module
	guest     *Guest
	registers [Registers]runtimes.Global
	ctx       context.Context // of the call in progress
	sites     []*stack.Site

	mu    sync.Mutex
	limit runtimes.Global
}

func (f *follower) Notice(ctx context.Context, what int32, value uint64) {
	point := Point(what)
	// The request is withdrawn before it is acted on, so that a new one is not lost.
	if (point == Refill || point == Wake && f.guest.Ready()) && !f.ReportsAll() {
		f.setWake(0)
	}
	defer f.during(ctx)()
	f.guest.Handle(point, value)
}

// Hooked is never called: Go has no hooks.
func (*follower) Hooked() {}

func (f *follower) Collect(ctx context.Context) error {
	defer f.during(ctx)()
	return f.guest.Collect()
}

func (f *follower) during(ctx context.Context) (end func()) {
	outer := f.ctx
	f.ctx = ctx
	return func() { f.ctx = outer }
}

// Trace takes every request, a growth of memory too, as the runtime's.
func (f *follower) Trace() *stack.Trace {
	pcs, whole := f.guest.Stack()
	f.sites = f.sites[:0]
	for _, pc := range pcs {
		f.sites = append(f.sites, f.module.sites.Site(pc, 0))
	}
	if !whole {
		f.Warn("some Go stacks could not be read to their end, and lack their outer frames")
		f.sites = append(f.sites, stack.Gap)
	}
	trace := stack.NewTrace(f.sites)
	trace.InAllocator = true
	return trace
}

func (f *follower) setWake(value int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.limit.Set(uint64(value))
}

// SetLimit cannot write the countdown, which is in memory that the guest may be
// using. It asks for an event in which that can be done.
func (f *follower) SetLimit(limit int64) {
	if limit < 0 {
		f.setWake(limit)
	}
}

// Mark has nothing to do: the runtime reports the deaths of sampled blocks alone.
func (*follower) Mark(uint32, bool) {}

func (f *follower) Memory() Memory { return f.Guest.Memory() }

func (f *follower) Get(r Register) uint64 { return uint64(uint32(f.registers[r].Get())) }

func (f *follower) Set(r Register, value uint64) { f.registers[r].Set(value) }

func (f *follower) Resume() func(place, function uint64) error {
	resume, params := f.Function(f.ctx, resumeExport), make([]uint64, 2)
	return func(place, function uint64) error {
		params[0], params[1] = place, function
		return resume(params)
	}
}

func (f *follower) Limit() int64 { return f.Thread().Limit() }

func (f *follower) Alloc(address uint64, size, end int64) (sampled bool) {
	locate := func() ledger.Origin { return f.Origin(f.ctx) }
	return f.Thread().Due(end) && f.Thread().Alloc(ledger.Allocation{Address: address, Size: size, End: end}, locate)
}

func (f *follower) Drew(interval, end int64) (exists, sampled bool) {
	return f.Thread().Drew(interval, end)
}
func (f *follower) Free(address uint64) { f.Thread().Heap().Free(address) }
func (f *follower) Following() bool     { return f.Thread().Heap().Following() }
func (f *follower) BeginCollection()    { f.Thread().Heap().BeginCollection() }
func (f *follower) EndCollection()      { f.Thread().Heap().EndCollection() }
