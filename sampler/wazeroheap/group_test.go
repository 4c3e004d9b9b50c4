package wazeroheap_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/heapsample/heapsample/chromefmt"
	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/sampler/heaphttp"
	"github.com/heapsample/heapsample/sampler/wazeroheap"
	"github.com/heapsample/heapsample/tree"
)

// plugins runs modules of one group in one runtime.
type plugins struct {
	*wazeroheap.Group
	runtime wazero.Runtime
}

func newPlugins(t *testing.T) plugins {
	p := plugins{wazeroheap.NewGroup(), wazero.NewRuntime(t.Context())}
	provideVisit(t.Context(), p.runtime)
	t.Cleanup(func() { _, _ = p.Close(), p.runtime.Close(context.Background()) })
	return p
}

func (p plugins) load(fixture string, config wazeroheap.Config) (*wazeroheap.Profiler, api.Module) {
	profiler := must(p.Add(guest(fixture), config))
	settings := wazero.NewModuleConfig().WithName("")
	return profiler, must(p.runtime.InstantiateWithConfig(profiler.Context(context.Background()), profiler.Wasm(), settings))
}

func moduleAndFunction(s tree.Sample) string { return s.Node.Module + " " + s.Node.Name }

func TestTwoPluginsAtOneEndpoint(t *testing.T) {
	service := newPlugins(t)
	_, first := service.load("reactor", wazeroheap.Config{Name: "first.wasm"})
	server := httptest.NewServer(heaphttp.Profiles(must(service.Start(exact)), heaphttp.Options{}))
	defer server.Close()
	_, second := service.load("service", wazeroheap.Config{Name: "second.wasm"})
	call(first, "keep", 3, 1000)
	call(first, "malloc", 10)
	call(second, "hold", 2, 700)
	call(second, "malloc", 20)
	get := func(name string) io.Reader {
		response := must(http.Get(server.URL + "/" + name))
		t.Cleanup(func() { _ = response.Body.Close() })
		return response.Body
	}

	p := must(chromefmt.Read(get("live.heapprofile")))
	expect(t, bytesBy(p, moduleAndFunction), map[string]int64{
		"first.wasm keep": 3000, "first.wasm malloc": 10, "second.wasm hold": 1400, "second.wasm malloc": 20,
	})
	expect(t, bytesBy(p, label("module")), map[string]int64{"first.wasm": 3010, "second.wasm": 1420})
	expect(t, p.Module, "first.wasm, second.wasm")
	expect(t, p.Warnings, nil)
	expect(t, p.Memory.Instances, 2)
	expect(t, p.Memory.Size, int64(first.Memory().Size()+second.Memory().Size()))

	inUse := map[string]int64{}
	for _, s := range must(profile.Parse(get("heap"))).Sample {
		inUse[s.Label["module"][0]] += s.Value[len(s.Value)-1]
	}
	expect(t, inUse, map[string]int64{"first.wasm": 3010, "second.wasm": 1420})
}

func TestAModuleLeavesItsGroup(t *testing.T) {
	service := newPlugins(t)
	all := must(service.Start(sampler.Options{Interval: sampler.Exact, IncludeFreed: true}))
	leaving, first := service.load("reactor", wazeroheap.Config{Name: "first"})
	_, second := service.load("service", wazeroheap.Config{Name: "second"})
	own := must(leaving.Start(exact))
	call(first, "keep", 1, 100)
	call(second, "hold", 1, 7)
	must(0, leaving.Close())
	call(first, "keep", 1, 5000)
	call(second, "hold", 1, 7)

	expect(t, bytesBy(view(own, tree.Live), label("module")), map[string]int64{"first": 100})
	expect(t, bytesBy(view(all, tree.Live), label("module")), map[string]int64{"second": 14})
	expect(t, bytesBy(view(all, tree.Total), label("module")), map[string]int64{"first": 100, "second": 14})

	must(0, service.Close())
	_, err := service.Add(guest("reactor"), wazeroheap.Config{})
	expect(t, errors.Is(err, sampler.ErrClosed), true)
}

func TestAModuleWithoutAViewIsLeftOutOfIt(t *testing.T) {
	service := newPlugins(t)
	recording := must(service.Start(exact))
	must(service.Add(guest("imports"), wazeroheap.Config{Name: "odd", AllowNoAllocator: true}))
	expect(t, errors.Is(recording.Available(tree.Live), sampler.ErrNoView), true)
	expect(t, recording.Available(tree.Growth), nil)

	_, module := service.load("reactor", wazeroheap.Config{})
	call(module, "keep", 1, 100)
	p := view(recording, tree.Live)
	expect(t, p.Root.Total().Bytes, 100)
	expectWarning(t, p, "odd: it is left out of this view: no allocator found")
}

func TestSymbolFilesAreFoundBesideThePath(t *testing.T) {
	path := filepath.Join("..", "..", "testdata", "symbols", "mapped.wasm")
	wasm := must(os.ReadFile(path))
	for named, config := range map[bool]wazeroheap.Config{false: {}, true: {Path: path}} {
		r := rigWith(t, wazero.NewRuntimeConfig(), wasm, config)
		p := view(r.play(sampler.Options{Interval: sampler.Exact, KeepClosed: true}), tree.Live)
		expect(t, p.Rank()[0].Line > 0, named)
		expect(t, p.Module == "mapped.wasm", named)
	}
}

func TestCollectAllNeedsNoModule(t *testing.T) {
	r := newRig(t, wazero.NewRuntimeConfig(), "collected/heap-release")
	must(r.runtime.NewHostModuleBuilder("env").NewFunctionBuilder().WithFunc(func(_, _, _, _ uint32) {}).Export("abort").Instantiate(r.ctx))
	recording := must(r.Start(exact))
	call(r.instance(""), "leak", 10)
	call(r.instance(""), "leak", 5)
	must(0, r.CollectAll(t.Context()))
	p := view(recording, tree.Live)
	expect(t, p.Root.Total().Bytes, 15*1008)
	expect(t, p.Warnings, nil)
}

func TestDifferentModulesOfOneNameStayApart(t *testing.T) {
	for _, reloaded := range []bool{false, true} {
		service := newPlugins(t)
		recording := must(service.Start(sampler.Options{Interval: sampler.Exact, IncludeFreed: true}))
		config := wazeroheap.Config{Name: "plugin.wasm"}
		earlier, first := service.load("reactor", config)
		_, twin := service.load("reactor", config)
		call(first, "malloc", 10)
		call(twin, "malloc", 1)
		if reloaded {
			must(0, earlier.Close())
		}
		later, second := service.load("service", config)
		call(second, "malloc", 200)

		p, build := view(recording, tree.Total), view(must(later.Start(exact)), tree.Live).Build
		tagged := "plugin.wasm@" + build
		expect(t, bytesBy(p, moduleAndFunction), map[string]int64{"plugin.wasm malloc": 11, tagged + " malloc": 200})
		expect(t, bytesBy(p, label("module")), map[string]int64{"plugin.wasm": 11, tagged: 200})
		expect(t, p.Builds[tagged], build)
	}
}

func TestAModuleThatWasNotAttachedIsWarnedOf(t *testing.T) {
	service := newPlugins(t)
	recording := must(service.Start(exact))
	attached, module := service.load("reactor", wazeroheap.Config{Name: "attached"})
	call(module, "keep", 1, 100)
	missed := must(service.Add(guest("service"), wazeroheap.Config{Name: "missed"}))
	call(must(service.runtime.Instantiate(attached.Context(t.Context()), missed.Wasm())), "hold", 1, 7)
	expectWarning(t, view(recording, tree.Live), "missed: it has not been compiled with its own profiler's Context")

	// A module that only waits for its first instance is no cause for alarm.
	must(service.runtime.CompileModule(missed.Context(t.Context()), missed.Wasm()))
	expect(t, view(recording, tree.Live).Warnings, nil)
}

func TestTheLiveViewSaysNothingOfModulesThatHaveLeft(t *testing.T) {
	service := newPlugins(t)
	recording := must(service.Start(exact))
	keeping := must(service.Start(sampler.Options{Interval: sampler.Exact, KeepClosed: true}))
	_, module := service.load("reactor", wazeroheap.Config{Name: "staying"})
	call(module, "keep", 1, 100)
	must(0, must(service.Add(guest("imports"), wazeroheap.Config{Name: "odd", AllowNoAllocator: true})).Close())

	p := view(recording, tree.Live)
	expect(t, p.Module, "staying")
	expect(t, p.Warnings, nil)
	expectWarning(t, view(recording, tree.Peak), "odd: it is left out")
	expectWarning(t, view(keeping, tree.Live), "odd: it is left out")
}
