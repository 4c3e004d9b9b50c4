package probe

import (
	"github.com/heapsample/heapsample/internal/allocator"
	"github.com/heapsample/heapsample/internal/wasmbin"
)

// The exports of an AssemblyScript or a TinyGo module.
const (
	// Collect makes a whole collection. It is absent if none can be forced.
	Collect Export = "collect"
	// Follow is an i32 global. Collections are reported while it is not 0.
	Follow Export = "follow"
)

// What the Runtime events of those modules report.
const (
	// Woken is a call from the host, while Limit is negative.
	Woken int32 = iota
	// Phase (phase) is 1 as a collection begins, and 0 as it ends.
	Phase
	// Swept (address) is the first allocation after a whole collection.
	Swept
)

func (r *rewriter) addFollow() uint32 {
	follow := r.addGlobal()
	r.exported = append(r.exported, namedExport{Follow, wasmbin.KindGlobal, follow})
	r.wakeOnExports(Woken)
	return follow
}

func (r *rewriter) patchAssemblyScript(c *allocator.ScriptCollector) {
	follow, phase := r.addFollow(), c.Phase
	// (if (global.get $follow) (then (call $event Runtime Phase (global.get $phase))))
	report := func(w *wasmbin.Writer) []byte {
		return r.notify(w.GlobalGet(follow).If(wasmbin.Void), Phase, phase).Op(wasmbin.End).Bytes
	}
	if c.Whole != nil {
		phase = r.addGlobal()
		r.before[*c.Whole] = report(new(wasmbin.Writer).I32Const(1).GlobalSet(phase))
		r.after[*c.Whole] = report(new(wasmbin.Writer).I32Const(0).GlobalSet(phase))
		r.exported = append(r.exported, namedExport{Collect, wasmbin.KindFunc, *c.Whole})
		return
	}
	r.watched[phase] = report(new(wasmbin.Writer))
	// The optimiser drops __collect unless it is exported. The first round may only
	// finish a collection that is under way.
	//
	//	(loop (drop (call $step)) (br_if 0 (global.get $phase)))  ;; twice
	body := withLocals()
	for range 2 {
		body.Op(wasmbin.Loop).Type(wasmbin.Void).Call(*c.Step).Op(wasmbin.Drop).GlobalGet(phase).BrIf(0).Op(wasmbin.End)
	}
	r.exported = append(r.exported, namedExport{Collect, wasmbin.KindFunc, r.addFunc(wasmbin.FuncType{}, body)})
}

// patchTinyGo has marking leave a flag, which the next allocation finds as it returns.
//
//	(global.set $marked (global.get $follow))
//	...
//	(global.set $result)
//	(if (global.get $marked) (then
//	  (global.set $marked (i32.const 0))
//	  (call $event Runtime Swept (global.get $result))))
//	(global.get $result)
func (r *rewriter) patchTinyGo(c *allocator.TinyCollector) {
	follow, marked, result := r.addFollow(), r.addGlobal(), r.addGlobal()
	r.before[c.Mark] = new(wasmbin.Writer).GlobalGet(follow).GlobalSet(marked).Bytes
	w := new(wasmbin.Writer).GlobalSet(result).GlobalGet(marked).If(wasmbin.Void).I32Const(0).GlobalSet(marked)
	r.after[c.Alloc] = r.notify(w, Swept, result).Op(wasmbin.End).GlobalGet(result).Bytes
	if c.Collect != nil {
		r.exported = append(r.exported, namedExport{Collect, wasmbin.KindFunc, *c.Collect})
	}
}
