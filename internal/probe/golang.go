package probe

import (
	"math"

	"github.com/heapsample/heapsample/internal/runtimes/golang"
	"github.com/heapsample/heapsample/internal/wasmbin"
)

// Resume is an export of a Go module. It takes a place in a function and that
// function's index in the table, and runs it from there.
const Resume Export = "resume"

// Registers are the exports of a Go module that hold its registers.
var Registers = [golang.Registers]Export{golang.SP: "sp", golang.G: "g", golang.Divert: "divert", golang.Forcing: "forcing"}

// A Go function has one parameter, which is 0 unless it is being resumed, and one
// result, which is 0 unless the wasm stack is being unwound. Its real arguments
// follow the return address on the stack in linear memory.
const (
	resumeAt  = 0
	secondArg = 16
	firstArg  = 8
)

type goProbes struct {
	*rewriter
	*golang.Runtime
	divert, forcing, dying uint32 // globals
	resume                 uint32
}

// patchGo probes a Go runtime. Its events are of kind Runtime, with a golang.Point.
// Limit is negative to ask for a Wake, and at its greatest when nobody listens.
func (r *rewriter) patchGo(runtime *golang.Runtime) {
	g := goProbes{rewriter: r, Runtime: runtime}
	g.divert, g.forcing, g.dying = r.addGlobal(), r.addGlobal(), r.addGlobal()
	g.resume = r.addFunc(wasmbin.FuncType{Params: i32s(2), Results: i32s(1)},
		withLocals().LocalGet(0).LocalGet(1).Op(wasmbin.CallIndirect).U32(r.m.Funcs[runtime.Probes[0].Func].Type).U32(0))
	r.exported = append(r.exported, namedExport{Resume, wasmbin.KindFunc, g.resume})
	for register, index := range []uint32{golang.SP: g.SP, golang.G: g.G, golang.Divert: g.divert, golang.Forcing: g.forcing} {
		r.exported = append(r.exported, namedExport{Registers[register], wasmbin.KindGlobal, index})
	}
	r.wakeOnExports(int32(golang.Wake))
	for _, p := range runtime.Probes {
		switch p.Point {
		case golang.Wake:
			r.before[p.Func] = r.wake(int32(p.Point))
		case golang.Swept:
			r.after[p.Func] = g.ifSwept()
		default:
			r.before[p.Func] = g.onEntry(p.Point)
		}
	}
}

// onEntry runs a point's code unless the function is being resumed.
func (g goProbes) onEntry(point golang.Point) []byte {
	w := new(wasmbin.Writer).LocalGet(resumeAt).Op(wasmbin.I32Eqz).If(wasmbin.Void)
	switch point {
	case golang.Refill:
		w.Raw(g.wake(int32(point))...)
	case golang.Sweeping:
		w.GlobalGet(g.SP).Access(wasmbin.I32Load, secondArg).GlobalSet(g.dying)
	case golang.Schedule, golang.Stuck:
		g.ask(w.GlobalGet(g.forcing), point)
	default:
		g.ask(g.listening(w), point)
	}
	if point == golang.Free {
		// A record that the host made has no bucket to update, and may outlive the profiler.
		w.GlobalGet(g.SP).Access(wasmbin.I32Load, firstArg).Op(wasmbin.I32Eqz).If(wasmbin.Void)
		w.I32Const(0).I32Const(int32(g.Return)).Call(g.resume).Op(wasmbin.Return, wasmbin.End)
	}
	return w.Op(wasmbin.End).Bytes
}

func (g goProbes) listening(w *wasmbin.Writer) *wasmbin.Writer {
	return w.GlobalGet(g.limit).I64Const(math.MaxInt64 - 1).Op(wasmbin.I64LeS)
}

// ask raises an event if the condition on the stack holds, and lets the host
// name another function to run.
//
//	(if (then
//	  (call $event Runtime point (global.get $dying))
//	  (if (global.get $divert) (then
//	    (return (call $resume (i32.const 0) (global.get $divert) (global.set $divert (i32.const 0))))))))
func (g goProbes) ask(w *wasmbin.Writer, point golang.Point) {
	g.notify(w.If(wasmbin.Void), int32(point), g.dying)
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
	g.notify(g.listening(w).Op(wasmbin.I32And).If(wasmbin.Void), int32(golang.Swept))
	return w.Op(wasmbin.End).I32Const(0).Op(wasmbin.End).Bytes
}
