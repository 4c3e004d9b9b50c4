package probe

import (
	"math"
	"slices"

	"github.com/heapsample/heapsample/internal/allocator"
	"github.com/heapsample/heapsample/internal/wasmbin"
)

// patches are the probes that are not those of hooks. None of their code uses a new local.
type patches struct {
	// before and after run at the start and the end of a function. after finds the
	// function's result on the stack.
	before, after map[uint32][]byte
	// watched holds what runs after each write to a global.
	watched  map[uint32][]byte
	exported []namedExport
	// polls is nil, or holds for each function the steps that count down to a poll.
	polls [][]edit
}

type namedExport struct {
	name  Export
	kind  wasmbin.Kind
	index uint32
}

// A Patcher is the rewriter, as a language runtime uses it to add probes of its own.
type Patcher struct{ r *rewriter }

func (r *rewriter) patch(suspects []allocator.Suspect, patchers []func(*Patcher)) {
	r.patches = patches{before: map[uint32][]byte{}, after: map[uint32][]byte{}, watched: map[uint32][]byte{}}
	for _, patch := range patchers {
		patch(&Patcher{r})
	}
	for i, s := range suspects {
		r.before[s.Func] = slices.Concat(r.reportOnce(int32(i)), r.before[s.Func])
	}
}

// reportOnce tells the host that a suspect has run.
//
//	(if (global.get $ran) (then) (else (global.set $ran (i32.const 1)) (call $event Ran suspect)))
func (r *rewriter) reportOnce(suspect int32) []byte {
	ran := r.addGlobal()
	w := new(wasmbin.Writer).GlobalGet(ran).If(wasmbin.Void).Op(wasmbin.Else).I32Const(1).GlobalSet(ran)
	return w.I32Const(int32(Ran)).I32Const(suspect).I32Const(0).I32Const(0).I64Const(0).Call(r.event).Op(wasmbin.End).Bytes
}

// addGlobal appends a mutable i32 that starts at 0.
func (r *rewriter) addGlobal() uint32 {
	const mutable = 1
	globals := r.section(wasmbin.GlobalSection)
	globals.Add().Type(wasmbin.I32).Raw(mutable).I32Const(0).Op(wasmbin.End)
	return uint32(len(r.m.Globals)) + globals.Len() - 1
}

// resultOf returns the type of a block that stands for a function's body.
func (r *rewriter) resultOf(function uint32) wasmbin.ValType {
	return slices.Concat(r.m.Signature(function).Results, []wasmbin.ValType{wasmbin.Void})[0]
}

// Module returns the module as it was given.
func (p *Patcher) Module() *wasmbin.Module { return p.r.m }

// Before sets the code that runs at the start of a function.
func (p *Patcher) Before(function uint32, code []byte) { p.r.before[function] = code }

// After sets the code that runs as a function returns, with its result on the stack.
func (p *Patcher) After(function uint32, code []byte) { p.r.after[function] = code }

// AfterWrite sets the code that runs after each write to a global.
func (p *Patcher) AfterWrite(global uint32, code []byte) { p.r.watched[global] = code }

// AddGlobal appends a mutable i32 that starts at 0.
func (p *Patcher) AddGlobal() uint32 { return p.r.addGlobal() }

// AddFunc appends a function. Its body starts with its locals, and lacks its final end.
func (p *Patcher) AddFunc(signature wasmbin.FuncType, body *wasmbin.Writer) uint32 {
	return p.r.addFunc(signature, body)
}

// Export offers something to the host.
func (p *Patcher) Export(name Export, kind wasmbin.Kind, index uint32) {
	p.r.exported = append(p.r.exported, namedExport{name, kind, index})
}

// Notify writes a Runtime event, with the value of a global if one is given.
func (p *Patcher) Notify(w *wasmbin.Writer, what int32, global ...uint32) *wasmbin.Writer {
	w.I32Const(int32(Runtime)).I32Const(what)
	if len(global) > 0 {
		w.GlobalGet(global[0])
	} else {
		w.I32Const(0)
	}
	return w.I32Const(0).I64Const(0).Call(p.r.event)
}

// Listening writes a test of whether any host is listening to the instance.
func (p *Patcher) Listening(w *wasmbin.Writer) *wasmbin.Writer {
	return w.GlobalGet(p.r.limit).I64Const(math.MaxInt64 - 1).Op(wasmbin.I64LeS)
}

// Wake returns code that notifies the host if it has asked to hear of the next allocation.
//
//	(if (i64.le_s (global.get $limit) (i64.const -1)) (then (call $event Runtime what)))
func (p *Patcher) Wake(what int32) []byte {
	w := new(wasmbin.Writer).GlobalGet(p.r.limit).I64Const(-1).Op(wasmbin.I64LeS).If(wasmbin.Void)
	return p.Notify(w, what).Op(wasmbin.End).Bytes
}

// WakeOnExports lets the host know when an idle guest runs again, after which a
// collection no longer describes its heap.
func (p *Patcher) WakeOnExports(what int32) {
	for _, e := range p.r.m.Exports {
		if e.Kind == wasmbin.KindFunc {
			p.Before(e.Index, p.Wake(what))
		}
	}
}
