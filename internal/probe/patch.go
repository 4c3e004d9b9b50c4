package probe

import (
	"slices"

	"github.com/heapsample/heapsample/internal/allocator"
	"github.com/heapsample/heapsample/internal/wasmbin"
)

// patches are what a garbage-collected runtime needs beyond its hooks. None of the code uses a new local.
type patches struct {
	// before and after run at the start and the end of a function. after finds the
	// function's result on the stack.
	before, after map[uint32][]byte
	// watched holds what runs after each write to a global.
	watched  map[uint32][]byte
	exported []namedExport
}

type namedExport struct {
	name  Export
	kind  wasmbin.Kind
	index uint32
}

func (r *rewriter) patch(runtime allocator.Runtime) {
	r.patches = patches{before: map[uint32][]byte{}, after: map[uint32][]byte{}, watched: map[uint32][]byte{}}
	switch {
	case runtime.Go != nil:
		r.patchGo(runtime.Go)
	case runtime.AssemblyScript != nil:
		r.patchAssemblyScript(runtime.AssemblyScript)
	case runtime.TinyGo != nil:
		r.patchTinyGo(runtime.TinyGo)
	}
}

// addGlobal appends a mutable i32 that starts at 0.
func (r *rewriter) addGlobal() uint32 {
	const mutable = 1
	globals := r.section(wasmbin.GlobalSection)
	globals.Add().Type(wasmbin.I32).Raw(mutable).I32Const(0).Op(wasmbin.End)
	return uint32(len(r.m.Globals)) + globals.Len() - 1
}

// notify calls the event function with a number for the runtime, and a global if
// one is given.
func (r *rewriter) notify(w *wasmbin.Writer, what int32, global ...uint32) *wasmbin.Writer {
	w.I32Const(int32(Runtime)).I32Const(what)
	if len(global) > 0 {
		w.GlobalGet(global[0])
	} else {
		w.I32Const(0)
	}
	return w.I32Const(0).I64Const(0).Call(r.event)
}

// wake notifies the host if it has asked to hear of the next allocation.
//
//	(if (i64.le_s (global.get $limit) (i64.const -1)) (then (call $event Runtime what)))
func (r *rewriter) wake(what int32) []byte {
	w := new(wasmbin.Writer).GlobalGet(r.limit).I64Const(-1).Op(wasmbin.I64LeS).If(wasmbin.Void)
	return r.notify(w, what).Op(wasmbin.End).Bytes
}

// wakeOnExports lets the host know when an idle guest runs again, after which a
// collection no longer describes its heap.
func (r *rewriter) wakeOnExports(what int32) {
	for _, e := range r.m.Exports {
		if e.Kind == wasmbin.KindFunc {
			r.before[e.Index] = r.wake(what)
		}
	}
}

// resultOf returns the type of a block that stands for a function's body.
func (r *rewriter) resultOf(function uint32) wasmbin.ValType {
	return slices.Concat(r.m.Signature(function).Results, []wasmbin.ValType{wasmbin.Void})[0]
}
