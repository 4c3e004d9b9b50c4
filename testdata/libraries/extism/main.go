// This program profiles a plugin under Extism's Go SDK, which owns its runtime and
// takes only a module's bytes and a context.
package main

import (
	"context"
	_ "embed"
	"fmt"
	"log"

	extism "github.com/extism/go-sdk"

	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/sampler/wazeroheap"
	"github.com/heapsample/heapsample/tree"
)

//go:embed plugin/plugin.wasm
var wasm []byte

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	profiler := must(wazeroheap.New(wasm, wazeroheap.Config{Name: "plugin.wasm"}))
	recording := must(profiler.Start(sampler.Options{Interval: sampler.Exact, IncludeFreed: true}))
	ctx := profiler.Context(context.Background())
	manifest := extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: profiler.Wasm()}}, Timeout: 60_000}
	compiled := must(extism.NewCompiledPlugin(ctx, manifest, extism.PluginConfig{EnableWasi: true}, nil))

	first := must(compiled.Instance(ctx, extism.PluginInstanceConfig{}))
	second := must(compiled.Instance(ctx, extism.PluginInstanceConfig{}))
	fmt.Println(greet(first, "Ada", 100), greet(second, "Grace", 20))
	show(recording, tree.Live)
	show(recording, tree.Total)

	if err := first.Close(ctx); err != nil {
		log.Fatal(err)
	}
	show(recording, tree.Live)
}

func greet(plugin *extism.Plugin, name string, times int) (greeting string) {
	for range times {
		_, output, err := plugin.Call("greet", []byte(name))
		greeting = string(must(output, err)) + "!"
	}
	return greeting
}

func show(recording *sampler.Recording, view tree.View) {
	profile := must(recording.Snapshot(sampler.Query{View: view}))
	fmt.Println(view, "with warnings", profile.Warnings)
	for _, sum := range profile.Sums() {
		fmt.Println(" ", sum.Labels["instance"], sum.Node.Name, sum.Bytes)
	}
}
