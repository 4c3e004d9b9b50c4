package golang

import (
	"github.com/heapsample/heapsample/internal/probe"
	"github.com/heapsample/heapsample/internal/wasmbin"
)

// resumeExport is an export of a Go module. It takes a place in a function and that
// function's index in the table, and runs it from there.
const resumeExport probe.Export = "resume"

// registerExports are the exports of a Go module that hold its registers.
var registerExports = [Registers]probe.Export{SP: "sp", G: "g", Divert: "divert", Forcing: "forcing"}

// A Go function has one parameter, which is 0 unless it is being resumed, and one
// result, which is 0 unless the wasm stack is being unwound. Its real arguments
// follow the return address on the stack in linear memory.
const (
	resumeAt  = 0
	secondArg = 16
	firstArg  = 8
)

type goProbes struct {
	*probe.Patcher
	*Runtime
	divert, forcing, dying uint32 // globals
	resume                 uint32
}

// Patch probes a Go runtime. Its events are of kind Runtime, with a Point.
// Limit is negative to ask for a Wake, and at its greatest when nobody listens.
func (r *Runtime) Patch(p *probe.Patcher) {
	i32 := wasmbin.I32
	g := goProbes{Patcher: p, Runtime: r}
	g.divert, g.forcing, g.dying = p.AddGlobal(), p.AddGlobal(), p.AddGlobal()
	g.resume = p.AddFunc(wasmbin.FuncType{Params: []wasmbin.ValType{i32, i32}, Results: []wasmbin.ValType{i32}},
		new(wasmbin.Writer).U32(0).LocalGet(0).LocalGet(1).Op(wasmbin.CallIndirect).U32(p.Module().Funcs[r.Probes[0].Func].Type).U32(0))
	p.Export(resumeExport, wasmbin.KindFunc, g.resume)
	for register, index := range []uint32{SP: g.SP, G: g.G, Divert: g.divert, Forcing: g.forcing} {
		p.Export(registerExports[register], wasmbin.KindGlobal, index)
	}
	p.WakeOnExports(int32(Wake))
	for _, point := range r.Probes {
		switch point.Point {
		case Wake:
			p.Before(point.Func, p.Wake(int32(point.Point)))
		case Swept:
			p.After(point.Func, g.ifSwept())
		default:
			p.Before(point.Func, g.onEntry(point.Point))
		}
	}
}

// onEntry runs a point's code unless the function is being resumed.
func (g goProbes) onEntry(point Point) []byte {
	w := new(wasmbin.Writer).LocalGet(resumeAt).Op(wasmbin.I32Eqz).If(wasmbin.Void)
	switch point {
	case Refill:
		w.Raw(g.Wake(int32(point))...)
	case Sweeping:
		w.GlobalGet(g.SP).Access(wasmbin.I32Load, secondArg).GlobalSet(g.dying)
	case Schedule, Stuck:
		g.ask(w.GlobalGet(g.forcing), point)
	default:
		g.ask(g.Listening(w), point)
	}
	if point == Free {
		// A record that the host made has no bucket to update, and may outlive the profiler.
		w.GlobalGet(g.SP).Access(wasmbin.I32Load, firstArg).Op(wasmbin.I32Eqz).If(wasmbin.Void)
		w.I32Const(0).I32Const(int32(g.Return)).Call(g.resume).Op(wasmbin.Return, wasmbin.End)
	}
	return w.Op(wasmbin.End).Bytes
}

// ask raises an event if the condition on the stack holds, and lets the host
// name another function to run.
//
//	(if (then
//	  (call $event Runtime point (global.get $dying))
//	  (if (global.get $divert) (then
//	    (return (call $resume (i32.const 0) (global.get $divert) (global.set $divert (i32.const 0))))))))
func (g goProbes) ask(w *wasmbin.Writer, point Point) {
	g.Notify(w.If(wasmbin.Void), int32(point), g.dying)
	w.GlobalGet(g.divert).If(wasmbin.Void)
	w.I32Const(0).GlobalGet(g.divert).I32Const(0).GlobalSet(g.divert).Call(g.resume)
	w.Op(wasmbin.Return, wasmbin.End, wasmbin.End)
}

// ifSwept raises an event when sweepone returns all ones, for nothing left to sweep.
//
//	(if (result i32) (then (i32.const 1)) (else
//	  (if (i32.and (i32.eq (i32.load (global.get $sp)) (i32.const -1)) listening) (then (call $event Runtime Swept)))
//	  (i32.const 0)))
func (g goProbes) ifSwept() []byte {
	w := new(wasmbin.Writer).If(wasmbin.I32).I32Const(1).Op(wasmbin.Else)
	w.GlobalGet(g.SP).Access(wasmbin.I32Load, 0).I32Const(-1).Op(wasmbin.I32Eq)
	g.Notify(g.Listening(w).Op(wasmbin.I32And).If(wasmbin.Void), int32(Swept))
	return w.Op(wasmbin.End).I32Const(0).Op(wasmbin.End).Bytes
}
