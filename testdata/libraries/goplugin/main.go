// This program profiles a Go plugin under knqyf263/go-plugin, which loads only from a file
// and hides the api.Module.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/knqyf263/go-plugin/examples/helloworld/greeting"

	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/sampler/wazeroheap"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func buildPlugin(path string) []byte {
	build := exec.Command("go", "build", "-buildmode=c-shared", "-buildvcs=false", "-o", path, "./plugin")
	build.Env, build.Stderr = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm"), os.Stderr
	must(0, build.Run())
	return must(os.ReadFile(path))
}

func main() {
	folder := must(os.MkdirTemp("", "plugin"))
	defer os.RemoveAll(folder)
	wasm := buildPlugin(filepath.Join(folder, "plugin.wasm"))

	profiler := must(wazeroheap.New(wasm, wazeroheap.Config{Name: "plugin.wasm"}))
	recording := must(profiler.Start(sampler.Options{Interval: sampler.Exact}))
	probed := filepath.Join(folder, "probed.wasm")
	must(0, os.WriteFile(probed, profiler.Wasm(), 0o600))
	ctx := profiler.Context(context.Background())
	plugin := must(must(greeting.NewGreeterPlugin(ctx)).Load(ctx, probed))
	defer plugin.Close(ctx)

	for range 100 {
		must(plugin.Greet(ctx, &greeting.GreetRequest{Name: "Ada"}))
	}
	must(0, profiler.CollectAll(ctx))
	profile := must(recording.Stop())
	fmt.Println("warnings:", profile.Warnings)
	for _, f := range profile.Rank() {
		if f.Name == "main.remember" || f.Name == "main.scratch" {
			fmt.Println(f.Name, f.Self.Bytes)
		}
	}
}
