package host

import (
	"context"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

const (
	threadEntry = "wasi_thread_start"
	maxThreadID = 1<<29 - 1
)

// threaded reports whether the guest can start threads: each is an instance, so
// the memory must come from outside.
func (h *Host) threaded() bool {
	_, ok := h.module.Export(wasmbin.KindFunc, threadEntry)
	return ok && h.module.ImportsAny(wasmbin.KindMemory) && h.module.Memory.Shared
}

// spawn is wasi-threads' thread-spawn. It returns the new thread's id, or -1.
func (h *Host) spawn(ctx context.Context, argument uint32) int32 {
	if !h.threaded() {
		h.config.Warn("the guest cannot start a thread: it must import a shared memory and export " + threadEntry)
		return -1
	}
	// One at a time, so that ids are in the order of instantiation.
	h.spawning.Lock()
	defer h.spawning.Unlock()
	if h.lastThread == maxThreadID {
		return -1
	}
	module, err := h.runtime.InstantiateModule(ctx, h.compiled, bare())
	if err != nil {
		h.config.Warn("the guest cannot start a thread: " + err.Error())
		return -1
	}
	h.lastThread++
	go func(id uint32) {
		if _, err := module.ExportedFunction(threadEntry).Call(ctx, uint64(id), uint64(argument)); err != nil {
			h.end(nil, err)
		}
		_ = module.Close(ctx) // it has no files of its own
	}(h.lastThread)
	return int32(h.lastThread)
}
