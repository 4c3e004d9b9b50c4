package wazeroheap_test

import (
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/heapsample/heapsample/tree"
)

// sharedMemory is (module (memory (export "memory") 2 2048 shared)).
const sharedMemory = "\x00asm\x01\x00\x00\x00" + "\x05\x05\x01\x03\x02\x80\x10" + "\x07\x0a\x01\x06memory\x02\x00"

func TestASharedMemoryThatOutlivesItsInstancesIsWarnedOf(t *testing.T) {
	r := newRig(t, wazero.NewRuntimeConfig(), "threads")
	must(r.runtime.NewHostModuleBuilder("wasi").NewFunctionBuilder().WithFunc(func(int32) int32 { return -1 }).Export("thread-spawn").Instantiate(r.ctx))
	recording, unnamed := must(r.Start(exact)), wazero.NewModuleConfig().WithName("").WithStartFunctions()
	newMemory := func() func() {
		env := must(r.runtime.InstantiateWithConfig(t.Context(), []byte(sharedMemory), unnamed.WithName("env")))
		return func() { must(0, env.Close(r.ctx)) }
	}
	newThread := func() func() {
		module := must(r.runtime.InstantiateModule(r.ctx, r.compiled, unnamed))
		return func() { must(0, module.Close(r.ctx)) }
	}
	doubted := func() [2]bool {
		p := view(recording, tree.Live)
		return [2]bool{strings.Contains(strings.Join(p.Warnings, "\n"), "used again"), p.Memory.Live.Certainty != tree.Exact}
	}

	// Threads come and go beside one that stays, and then there is another memory.
	closeMemory, closeFirst := newMemory(), newThread()
	newThread()()
	newThread()()
	closeFirst()
	closeMemory()
	newMemory()
	closeFirst = newThread()
	expect(t, doubted(), [2]bool{false, false})

	closeFirst()
	newThread()
	expect(t, doubted(), [2]bool{true, true})
}
