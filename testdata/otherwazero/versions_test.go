// Package otherwazero is a host that .ci/wazero-versions builds as a module of its own,
// against earlier versions of wazero.
package otherwazero

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/sampler/wazeroheap"
	"github.com/heapsample/heapsample/tree"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// profile records every allocation of a guest from testdata while use runs it.
func profile(t *testing.T, guest string, use func(*wazeroheap.Profiler)) *tree.Profile {
	profiler := must(wazeroheap.New(must(os.ReadFile(filepath.Join(os.Getenv("GUESTS"), guest))), wazeroheap.Config{}))
	recording := must(profiler.Start(sampler.Options{Interval: sampler.Exact, Depth: 200, KeepClosed: true}))
	use(profiler)
	p := must(recording.Stop())
	if len(p.Warnings) > 0 {
		t.Errorf("there are warnings: %q", p.Warnings)
	}
	return p
}

func newRuntime(t *testing.T, config wazero.RuntimeConfig) wazero.Runtime {
	runtime := wazero.NewRuntimeWithConfig(t.Context(), config)
	t.Cleanup(func() { _ = runtime.Close(t.Context()) })
	return runtime
}

// framesOf counts a function's frames in the stack that has most of them.
func framesOf(name string, node *tree.Node) (count int) {
	for _, child := range node.Children {
		count = max(count, framesOf(name, child))
	}
	if node.Name == name {
		count++
	}
	return count
}

func TestCountsAreExactAndStacksWhole(t *testing.T) {
	for engine, config := range map[string]wazero.RuntimeConfig{
		"compiler": wazero.NewRuntimeConfigCompiler(), "interpreter": wazero.NewRuntimeConfigInterpreter(),
	} {
		p := profile(t, "reactor.wasm", func(profiler *wazeroheap.Profiler) {
			module := must(newRuntime(t, config).Instantiate(profiler.Context(t.Context()), profiler.Wasm()))
			must(module.ExportedFunction("keep").Call(t.Context(), 10, 1000))
			must(module.ExportedFunction("drop").Call(t.Context()))
			must(module.ExportedFunction("keep").Call(t.Context(), 3, 500))
			must(module.ExportedFunction("deep_loop").Call(t.Context(), 100, 1)) // keeps 16 bytes
		})
		if bytes, frames := p.Root.Total().Bytes, framesOf("deep_loop", p.Root); bytes != 1516 || frames != 101 {
			t.Errorf("%s: %v bytes of 1516, and %d frames of 101", engine, bytes, frames)
		}
	}
}

// wazero 1.12.0 fails this with "signature mismatch", with or without a profiler.
func TestCompilingInOneRuntimeAndRunningInAnother(t *testing.T) {
	p := profile(t, "known.wasm", func(profiler *wazeroheap.Profiler) {
		ctx := profiler.Context(t.Context())
		config := wazero.NewRuntimeConfig().WithCompilationCache(wazero.NewCompilationCache())
		compiled := must(newRuntime(t, config).CompileModule(ctx, profiler.Wasm()))
		second := newRuntime(t, config)
		wasi_snapshot_preview1.MustInstantiate(ctx, second)
		must(second.InstantiateModule(ctx, compiled, wazero.NewModuleConfig().WithArgs("known", "leak")))
	})
	if top := p.Rank()[0]; top.Name != "leak" || top.Self.Bytes != 1000000 {
		t.Errorf("the top function is %+v", top)
	}
}
