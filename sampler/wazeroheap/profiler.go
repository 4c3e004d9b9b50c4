// Package wazeroheap profiles the heap of a WebAssembly module under wazero.
//
//	profiler, err := wazeroheap.New(wasm, wazeroheap.Config{})
//	recording, err := profiler.Start(sampler.Options{})
//	module, err := runtime.Instantiate(profiler.Context(ctx), profiler.Wasm())
//	...
//	profile, err := recording.Stop()
//
// Compiled guest code cannot be preempted. With or without a profiler, a guest
// that spins and never calls out makes Go's next garbage collection wait for it,
// and the whole process with it. See [Config.CheckIn].
package wazeroheap

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tetratelabs/wazero/api"

	"github.com/heapsample/heapsample/internal/allocator"
	"github.com/heapsample/heapsample/internal/engines"
	"github.com/heapsample/heapsample/internal/ledger"
	"github.com/heapsample/heapsample/internal/probe"
	"github.com/heapsample/heapsample/internal/symbol"
	"github.com/heapsample/heapsample/internal/wasmbin"
	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/tree"
)

// Errors to test for with [errors.Is], beside those of package sampler.
var (
	// ErrNoAllocator means that New recognised no allocator in the module.
	ErrNoAllocator = errors.New("no allocator found")
	// ErrUnknownInstance means that a module is not an open instance of this profiler.
	ErrUnknownInstance = errors.New("the instance is closed, or was not made from this profiler's Wasm and Context")
)

// noAllocator is ErrNoAllocator in more words.
type noAllocator struct{ error }

func (noAllocator) Is(target error) bool { return target == ErrNoAllocator }

// Config says how to prepare a module. The zero value suits most.
type Config struct {
	// Name is the module's name in profiles.
	Name string
	// Symbols holds the contents of further sources of names and lines: a debug
	// file, an unstripped twin, a source map, or Emscripten's .symbols file.
	Symbols [][]byte
	// Hooks name the module's own allocator, each as ROLE=FUNC, in the form that
	// "heapsample run --hook" takes.
	Hooks []string
	// Tracing takes events from Emscripten's tracing calls, even if an allocator is
	// recognised.
	Tracing bool
	// AllowNoAllocator accepts a module in which no allocator is recognised. Only
	// its growth view is then available.
	AllowNoAllocator bool
	// CheckIn is called on a guest's goroutine each time that it enters the
	// profiler: for a sample, a growth of memory, and every few MiB allocated. A
	// host that has turned off Go's collector can safely run it here.
	CheckIn func()
}

// A Profiler profiles every instance of one module. Its methods may be called
// from any goroutine, while the guests run.
type Profiler struct {
	program *program
	ledger  *ledger.Ledger
	checkIn func()
	pool    pool
}

// New finds the module's allocator and inserts probes. It keeps wasm, which must
// not be changed afterwards.
func New(wasm []byte, config Config) (*Profiler, error) {
	m, err := wasmbin.Parse(wasm)
	if err != nil {
		return nil, err
	}
	if err := engines.CheckWazero(m); err != nil {
		return nil, err
	}
	symbols, err := symbol.New(m, config.Symbols...)
	if err != nil {
		return nil, err
	}
	plan, err := allocator.Find(m, symbols.Names(), allocator.Options{Hooks: config.Hooks, Tracing: config.Tracing})
	if err != nil {
		return nil, err
	}
	// A module that cannot run at all is reported before one that has no allocator.
	probed, err := probe.Insert(m, plan, symbols.HasLines())
	if err != nil {
		return nil, err
	}
	if err := plan.Missing(); err != nil && !config.AllowNoAllocator {
		return nil, noAllocator{err}
	}
	p := &Profiler{checkIn: config.CheckIn}
	p.program = &program{name: config.Name, module: m, symbols: symbols, plan: plan, probed: probed, static: staticPart(m, plan.Go), pool: &p.pool}
	p.program.warnings, p.program.unseen = slices.Clone(plan.Warnings), plan.Unseen
	p.ledger = ledger.New(p.program)
	return p, nil
}

// Wasm returns the module to compile in place of the original. Without a
// profiler's Context it runs as the original does. The bytes must not be changed.
func (p *Profiler) Wasm() []byte { return p.program.probed.Wasm }

// Start begins a recording of every instance, open now or later. Samples carry
// the label "instance" (the module's name in wazero, or else a number), the label
// "thread" if the memory is shared, and the pprof labels of the call's context.
//
// If the deaths of a guest's blocks cannot be seen, the recording includes freed
// blocks, and of its views of the heap only the total is available.
func (p *Profiler) Start(options sampler.Options) (*sampler.Recording, error) {
	return p.start(options, nil)
}

func (p *Profiler) start(options sampler.Options, only *ledger.Heap) (*sampler.Recording, error) {
	if err := p.program.refuses(tree.Live); err != nil && options.Timeline {
		return nil, fmt.Errorf("%w: a timeline shows the live heap, but %w", sampler.ErrNoView, err)
	}
	options.IncludeFreed = options.IncludeFreed || p.program.plan.Unseen != ""
	r, err := p.ledger.Start(ledger.Options(options), only)
	return (*sampler.Recording)(r), err
}

// StartInstance begins a recording of one instance, with the threads that share
// its memory.
func (p *Profiler) StartInstance(module api.Module, options sampler.Options) (*sampler.Recording, error) {
	in, err := p.instance(module)
	if err != nil {
		return nil, err
	}
	return p.start(options, in.heap)
}

func (p *Profiler) instance(module api.Module) (*instance, error) {
	in := instanceOf(module)
	if p.pool.isClosed() {
		return nil, sampler.ErrClosed
	} else if in == nil || in.profiler != p || module.IsClosed() {
		return nil, fmt.Errorf("%v: %w", module, ErrUnknownInstance)
	}
	return in, nil
}

// Close stops every recording and lets go of the instances, which run on
// unprofiled.
func (p *Profiler) Close() error {
	err := p.ledger.Close()
	p.pool.close()
	return err
}
