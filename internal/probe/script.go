package probe

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// A Target is the kind of host that a module is rewritten for.
type Target int

// The targets. A JavaScript engine has no listeners, so there Event calls through a table, which
// the agent fills from a shim. It passes Size and Allocated as floats, so that no BigInt is made,
// and the result is the new Limit, or NaN to keep it.
const (
	// Listener is a host that listens on Event.
	Listener Target = iota
	// Script is a JavaScript engine. If the module's start function might allocate, the module
	// has no start section, and the agent calls Start once it is ready.
	Script
	// ScriptThreads is Script with the free filter in a second memory, a byte to a slot, which
	// all the threads import. One thread cannot write another's table.
	ScriptThreads
	// ScriptPortable is Script for a module that must also run where there is no agent. It keeps
	// its start section, and what is allocated there is not seen.
	ScriptPortable
)

// The further exports of a module for a JavaScript engine.
const (
	// Memory is the memory that holds the heap.
	Memory Export = "memory"
	// Filter is the free filter, unless that is imported: a table of externref.
	Filter Export = "filter"
	// Out is the table through which Event calls.
	Out Export = "out"
	// Bound is an i32 global, which is set once that table is filled.
	Bound Export = "bound"
)

// filterPages is the size of the imported filter, in which the agent keeps more than the slots.
const filterPages = 9

// The instructions that only this target emits.
const (
	f64Eq          wasmbin.Op = 0x61
	f64ConvertI64S wasmbin.Op = 0xb9
	f64ConvertI64U wasmbin.Op = 0xba
	i64TruncSatF64 wasmbin.Op = 0xfc<<16 | 6
)

// outType is that of the agent's function.
var outType = wasmbin.FuncType{Params: append(i32s(4), wasmbin.F64, wasmbin.F64), Results: []wasmbin.ValType{wasmbin.F64}}

// FitsScriptThreads reports whether a module can have that target: its one memory is shared and
// imported, so that another import moves no index.
func FitsScriptThreads(m *wasmbin.Module) bool {
	memories := slices.DeleteFunc(slices.Clone(m.Imports), func(i wasmbin.Import) bool { return i.Kind != wasmbin.KindMemory })
	return len(memories) == 1 && m.Memory.Shared && len(m.Section(wasmbin.MemorySection)) <= 1
}

// addWayOut appends what Event needs to reach the agent, and returns its body. It tests a global
// and not the table, since table.get of a function is slow in V8.
//
//	(if (global.get $bound) (then
//	  (local.set $next (call_indirect $out (local.get $kind) (local.get $a) (local.get $b) (local.get $c)
//	    (f64.convert_i64_u (local.get $size)) (f64.convert_i64_s (global.get $allocated)) (i32.const 0)))
//	  (if (f64.eq (local.get $next) (local.get $next)) (then
//	    (global.set $limit (i64.trunc_sat_f64_s (local.get $next)))))))
func (r *rewriter) addWayOut() *wasmbin.Writer {
	const size, next = 4, 5
	types := r.section(wasmbin.TypeSection)
	signature := uint32(len(r.m.Types)) + types.Len()
	types.Add().FuncType(outType)
	tables := r.section(wasmbin.TableSection)
	out, bound := r.m.Tables+tables.Len(), r.addGlobal(wasmbin.I32)
	tables.Add().Type(wasmbin.FuncRef).Limits(wasmbin.Limits{Min: 1, Max: 1, HasMax: true})

	r.offered = []namedExport{{Memory, wasmbin.KindMemory, 0}, {Out, wasmbin.KindTable, out}, {Bound, wasmbin.KindGlobal, bound}}
	if r.target == ScriptThreads {
		r.section(wasmbin.ImportSection).Add().Name("heapsample").Name(string(Filter)).Raw(byte(wasmbin.KindMemory)).
			Limits(wasmbin.Limits{Min: filterPages, Max: filterPages, HasMax: true, Shared: true})
	} else {
		r.table = out + 1
		r.addFilter(wasmbin.ExternRef)
		r.offered = append(r.offered, namedExport{Filter, wasmbin.KindTable, r.table})
	}

	w := withLocals(wasmbin.F64).GlobalGet(bound).If(wasmbin.Void)
	w.LocalGet(0).LocalGet(1).LocalGet(2).LocalGet(3).LocalGet(size).Op(f64ConvertI64U).GlobalGet(r.allocated).Op(f64ConvertI64S)
	w.I32Const(0).Op(wasmbin.CallIndirect).U32(signature).U32(out).LocalTee(next)
	w.LocalGet(next).Op(f64Eq).If(wasmbin.Void).LocalGet(next).Op(i64TruncSatF64).GlobalSet(r.limit)
	return w.Op(wasmbin.End, wasmbin.End)
}

// ifSlotIsSet takes a slot from the stack, and leaves an if open.
//
//	(if (i32.load8_u $filter) (then
func ifSlotIsSet(w *wasmbin.Writer) *wasmbin.Writer {
	const namesMemory, second = 1 << 6, 1
	return w.Op(wasmbin.I32Load8U).U32(namesMemory).U32(second).U32(0).If(wasmbin.Void)
}

// startsLate reports whether the start section is left out. A start function that makes no call,
// such as one that copies the data of a shared memory, cannot allocate, and stays.
func (r *rewriter) startsLate() bool {
	if r.target == Listener || r.target == ScriptPortable || r.m.Start == nil {
		return false
	}
	if r.m.Funcs[*r.m.Start].Body == nil {
		return true
	}
	for in := r.m.Instrs(*r.m.Start); in.Next(); {
		if in.Op >= wasmbin.Call && in.Op <= wasmbin.ReturnCallRef || in.Op == wasmbin.MemoryGrow {
			return true
		}
	}
	return false
}

// Shims returns modules that make a wasm function of the agent's, best first. The first keeps the
// guest from seeing that there was no room on the stack to enter the agent. The second is for an
// engine that lacks those instructions.
//
//	(import "agent" "event" (func $event ...))
//	(import "agent" "overflowed" (global $overflowed (mut i32)))
//	(func (export "event") ...
//	  (try (result f64) (do (call $event ...))
//	    (catch_all (global.set $overflowed (i32.const 1)) (f64.const nan))))
func Shims() [][]byte {
	call := func(w *wasmbin.Writer) *wasmbin.Writer {
		for i := range outType.Params {
			w.LocalGet(uint32(i))
		}
		return w.Call(0)
	}
	guarded := call(withLocals().Op(wasmbin.Try).Type(wasmbin.F64)).Op(wasmbin.CatchAll).I32Const(1).GlobalSet(0)
	guarded.Op(wasmbin.F64Const).Raw(binary.LittleEndian.AppendUint64(nil, math.Float64bits(math.NaN()))...).Op(wasmbin.End)
	return [][]byte{shim(guarded), shim(call(withLocals()))}
}

func shim(body *wasmbin.Writer) []byte {
	const mutable = 1
	var types, imports, functions, exports, code wasmbin.Vector
	types.Add().FuncType(outType)
	imports.Add().Name("agent").Name("event").Raw(byte(wasmbin.KindFunc)).U32(0)
	imports.Add().Name("agent").Name("overflowed").Raw(byte(wasmbin.KindGlobal)).Type(wasmbin.I32).Raw(mutable)
	functions.Add().U32(0)
	exports.Add().Export(wasmbin.Export{Name: "event", Kind: wasmbin.KindFunc, Index: 1})
	code.Add().Sized(body.Op(wasmbin.End).Bytes)
	return moduleOf(map[wasmbin.SectionID]*wasmbin.Vector{
		wasmbin.TypeSection: &types, wasmbin.ImportSection: &imports, wasmbin.FunctionSection: &functions,
		wasmbin.ExportSection: &exports, wasmbin.CodeSection: &code,
	})
}

// TwoMemories returns a module that is valid in an engine that can run ScriptThreads.
func TwoMemories() []byte {
	var memories wasmbin.Vector
	memories.Add().Limits(wasmbin.Limits{})
	memories.Add().Limits(wasmbin.Limits{})
	return moduleOf(map[wasmbin.SectionID]*wasmbin.Vector{wasmbin.MemorySection: &memories})
}

func moduleOf(sections map[wasmbin.SectionID]*wasmbin.Vector) []byte {
	w := wasmbin.Writer{Bytes: []byte(wasmbin.Header)}
	for _, id := range wasmbin.SectionOrder {
		if entries := sections[id]; entries != nil {
			w.Section(wasmbin.Section{ID: id, Data: entries.After(nil)})
		}
	}
	return w.Bytes
}
