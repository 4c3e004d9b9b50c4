package wazeroheap_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/sampler/wazeroheap"
	"github.com/heapsample/heapsample/tree"
)

// A soak is a service in which everything goes wrong at once.
type soak struct {
	t        *testing.T
	group    *wazeroheap.Group
	profiler *wazeroheap.Profiler
	engine   wazero.RuntimeConfig
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	// whole records the whole soak exactly.
	whole *sampler.Recording
	// held is what every instance has ever kept in hold, by the workers' own count.
	held             atomic.Int64
	opened, notified atomic.Int64
}

// A worker owns one instance at a time, and knows what that holds.
type worker struct {
	*soak
	name   string
	rng    *rand.Rand
	module api.Module
	live   int64
}

func (w *worker) open() {
	ctx := experimental.WithMemoryAllocator(w.profiler.Context(context.Background()), &guardedMemory{t: w.t})
	ctx = experimental.WithCloseNotifier(ctx, experimental.CloseNotifyFunc(func(context.Context, uint32) {
		w.notified.Add(1)
		w.whole.Account()
	}))
	w.module, w.live = must(w.runtime.InstantiateModule(ctx, w.compiled, wazero.NewModuleConfig().WithName(w.name))), 0
	w.opened.Add(1)
}

func (w *worker) keep(bytes uint64) {
	w.live += int64(bytes)
	w.held.Add(int64(bytes))
}

func (w *worker) step() {
	size := 16 + w.rng.Uint64N(5000)
	switch choice := w.rng.IntN(100); {
	case choice < 30:
		must(w.module.ExportedFunction("hold").Call(labelled("worker", w.name), 3, size))
		w.keep(3 * size)
	case choice < 45:
		call(w.module, "let_go")
		w.live = 0
	case choice < 60:
		_, err := w.module.ExportedFunction("hold_and_trap").Call(context.Background(), size)
		expect(w.t, err != nil, true)
		w.keep(size)
	case choice < 75:
		ctx, cancel := context.WithTimeout(context.Background(), time.Duration(size)*100*time.Nanosecond)
		_, err := w.module.ExportedFunction("cycle_for_ever").Call(ctx, size)
		cancel()
		expect(w.t, err != nil, true)
		must(0, w.module.Close(ctx))
		w.reopen()
	case choice < 80:
		must(0, w.module.Close(context.Background()))
		w.open()
	case choice < 85:
		w.dropAnInstance(w.profiler, size)
		w.held.Add(int64(size))
	case choice < 88:
		other := must(w.group.Add(guest("service"), wazeroheap.Config{Name: "passing"}))
		w.dropAnInstance(other, size)
		w.held.Add(int64(size))
		must(0, other.Close())
	default:
		r := must(w.profiler.Start(sampler.Options{Interval: []int64{sampler.Exact, 500, 50_000}[size%3], Timeline: size%2 == 0}))
		call(w.module, "cycle", size)
		must(r.Stop())
	}
}

// reopen waits for wazero to give up the name of an instance that a deadline has closed.
func (w *worker) reopen() {
	for w.runtime.Module(w.name) != nil {
		runtime.Gosched()
	}
	w.open()
}

// dropAnInstance leaves one to Go's collector, with its runtime.
func (s *soak) dropAnInstance(p *wazeroheap.Profiler, size uint64) {
	ctx := p.Context(context.Background())
	r := wazero.NewRuntimeWithConfig(ctx, s.engine)
	env := must(r.NewHostModuleBuilder("env").NewFunctionBuilder().WithFunc(func() {}).Export("visit").Instantiate(ctx))
	call(must(r.Instantiate(ctx, p.Wasm())), "hold", 1, size)
	must(0, env.Close(ctx)) // or the shared cache would keep its code
}

func (w *worker) overflow() {
	expect(w.t, overflowInRealloc(w.module), true)
	call(w.module, "let_go")
	w.live = 0
}

func TestSoak(t *testing.T) {
	const workers, rounds, steps = 4, 4, 150
	s := &soak{t: t, group: wazeroheap.NewGroup()}
	s.engine = wazero.NewRuntimeConfig().WithCloseOnContextDone(true).WithCompilationCache(wazero.NewCompilationCache())
	s.profiler = must(s.group.Add(guest("service"), wazeroheap.Config{Name: "service"}))
	s.whole = must(s.group.Start(sampler.Options{Interval: sampler.Exact, IncludeFreed: true}))
	ctx := s.profiler.Context(context.Background())
	s.runtime = wazero.NewRuntimeWithConfig(ctx, s.engine)
	provideVisit(ctx, s.runtime)
	s.compiled = must(s.runtime.CompileModule(ctx, s.profiler.Wasm()))
	var team []*worker
	for i := range uint64(workers) {
		team = append(team, &worker{soak: s, name: fmt.Sprint("worker", i), rng: rand.New(rand.NewPCG(7, i))})
		team[i].open()
	}

	var inUse []int64
	for round := range rounds {
		var running sync.WaitGroup
		for i, w := range team {
			running.Go(func() {
				for step := range steps {
					w.step()
					if i == 0 && round%2 == 0 && step == steps/2 {
						w.overflow()
					}
				}
			})
		}
		running.Wait()
		heapInUse() // collects the dropped instances
		want := map[string]int64{}
		for _, w := range team {
			if w.live > 0 {
				want[w.name] = w.live
			}
		}
		live := view(s.whole, tree.Live)
		expect(t, bytesBy(live, label("instance")), want)
		expect(t, live.Warnings, nil)
		expect(t, live.Memory.Instances, workers)
		expect(t, bytesBy(view(s.whole, tree.Total), function)["hold"], s.held.Load())
		inUse = append(inUse, heapInUse())
	}
	if t.Logf("the Go heap after each round: %d", inUse); inUse[rounds-1]-inUse[1] > 128<<10 {
		t.Error("it is not flat")
	}
	must(0, s.group.Close())
	must(0, s.runtime.Close(ctx))
	expect(t, s.notified.Load(), s.opened.Load())
}
