package wazeroheap

import (
	"slices"
	"sync"

	"github.com/heapsample/heapsample/internal/catchbug"
	"github.com/heapsample/heapsample/internal/ledger"
	"github.com/heapsample/heapsample/sampler"
)

// A Group profiles several modules together, such as the plugins of one service. Its
// recordings have them all, in one profile. Its methods may be called from any goroutine.
type Group struct {
	ledger *ledger.Ledger

	mu        sync.Mutex
	profilers []*Profiler
}

// NewGroup returns a group with no modules.
func NewGroup() *Group {
	g := &Group{}
	g.ledger = ledger.New(ledger.Host{
		Refresh: g.sweep, NoInstance: "compile the profiler's Wasm, and instantiate it, with its Context",
	})
	return g
}

// Add is like [New], for a module that is also in the group's recordings, those that are
// running too. Its frames and its samples name it. Without a Name or a Path, it is named
// by a digest of its code. Close the profiler to take the module out again.
func (g *Group) Add(wasm []byte, config Config) (*Profiler, error) { return g.add(wasm, config, true) }

func (g *Group) add(wasm []byte, config Config, amongOthers bool) (*Profiler, error) {
	program, err := prepare(wasm, config, amongOthers)
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.ledger.Add(program); err != nil {
		return nil, err
	}
	p := &Profiler{program: program, group: g, hostFrames: config.HostFrames, checkIn: config.CheckIn, poll: config.Poll}
	p.hasCatchBug = sync.OnceValue(func() bool { return catchbug.Affects(program.Module) })
	g.profilers = append(g.profilers, p)
	return p, nil
}

// Start begins a recording of every instance of every module, as [Profiler.Start] does of
// one. A module that cannot have some view is left out of it, with a warning.
func (g *Group) Start(options sampler.Options) (*sampler.Recording, error) {
	return g.start(options, ledger.Scope{})
}

func (g *Group) start(options sampler.Options, scope ledger.Scope) (*sampler.Recording, error) {
	r, err := g.ledger.Start(ledger.Options(options), scope)
	return (*sampler.Recording)(r), err
}

// Close stops every recording and closes every profiler.
func (g *Group) Close() error {
	err := g.ledger.Close()
	for _, p := range g.members() {
		g.forget(p)
		p.pool.close()
	}
	return err
}

func (g *Group) members() []*Profiler {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.profilers)
}

func (g *Group) forget(p *Profiler) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.profilers = slices.DeleteFunc(g.profilers, func(other *Profiler) bool { return other == p })
}

func (g *Group) sweep() {
	for _, p := range g.members() {
		p.pool.sweep()
	}
}
