package allocator

import (
	"slices"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// A flow says what a function does with its parameters. Optimisers drop, reorder
// and inline, so neither a name nor a signature says which one is the size.
type flow struct {
	// whole says that the function was followed to its end. If not, the rest is
	// empty.
	whole    bool
	calls    []call
	loads    []value // addresses, in order
	stores   []store
	compares []compare
	guards   []guard
	returns  value
	// writes says that the function itself changes memory or a global.
	writes bool
	// diverges says that the function never returns.
	diverges bool
}

type call struct {
	callee   uint32
	indirect bool
	args     []value
}

type store struct{ address, value value }

// A compare is an ordered comparison with a constant.
type compare struct {
	value value
	limit int32
}

// A guard is the condition of a branch, and how many loads come before it.
type guard struct {
	condition value
	loads     int
}

// A label is an open block, with what the branches to its end bring.
type label struct {
	loop, hasResult bool
	height          int
	locals          []value // nil until a branch arrives
	result          value
	// otherwise holds the locals for an else that has not begun.
	otherwise []value
}

// A tracer runs a function once, on values.
type tracer struct {
	flow
	m      *wasmbin.Module
	r      *wasmbin.Reader
	body   []byte
	stack  []value
	labels []label
	locals []value // nil in dead code
	// asyncify is the global that says a function is being rewound, or -1. It is
	// taken to be 0, which leaves the function as it was written.
	asyncify int64
	// segfault is code.segfault.
	segfault int64
	// fuel keeps the work linear in the size of the function.
	fuel int
	// inlined says that this is the run of a callee.
	inlined bool
}

const (
	maxTraced   = 64 << 10 // bytes of code
	maxInlined  = 48
	maxAccessor = 160
	maxParams   = 32
	fuelPerByte = 100
)

func trace(m *wasmbin.Module, f uint32, segfault int64) *flow {
	args := make([]value, min(len(m.Signature(f).Params), maxParams+1))
	for i := range args {
		args[i] = value{[]term{{source: parameter, index: int32(i)}}, 1 << i}
	}
	return (&tracer{m: m, segfault: segfault}).run(f, args)
}

func (t *tracer) run(f uint32, args []value) *flow {
	t.r, t.body, t.asyncify = t.m.Instrs(f), t.m.Funcs[f].Body, asyncifyState(t.m, f)
	t.fuel = fuelPerByte * len(t.body)
	count, results := len(args)+int(t.r.Locals), len(t.m.Signature(f).Results)
	if len(t.body) > maxTraced || len(args) > maxParams || count >= t.fuel || results > 1 {
		return &flow{}
	}
	t.locals = slices.Repeat([]value{number(0)}, count+1) // never nil
	copy(t.locals, args)
	t.labels = []label{{hasResult: results == 1}}
	for t.fuel > 0 && len(t.labels) > 0 && t.r.Next() {
		if !t.control() && t.locals != nil {
			t.compute()
		}
	}
	if t.fuel <= 0 || len(t.labels) > 0 {
		return &flow{}
	}
	t.whole, t.diverges, t.returns = true, t.locals == nil, t.pop()
	return &t.flow
}

// asyncifyState finds the "state == rewinding" with which Asyncify opens a
// function.
func asyncifyState(m *wasmbin.Module, f uint32) int64 {
	const rewinding, within = 2, 8
	var last [2]wasmbin.Instr
	for r, n := m.Instrs(f), 0; n < within && r.Next(); n++ {
		if r.Op == wasmbin.I32Eq && last[0].Op == wasmbin.GlobalGet && last[1].Op == wasmbin.I32Const && last[1].A == rewinding {
			return last[0].A
		}
		last = [2]wasmbin.Instr{last[1], r.Instr}
	}
	return -1
}

func (t *tracer) giveUp() { t.fuel = 0 }

func (t *tracer) push(v value) { t.stack = append(t.stack, v) }

func (t *tracer) pop() value {
	if t.locals == nil || len(t.stack) == 0 {
		return value{}
	}
	v := t.stack[len(t.stack)-1]
	t.stack = t.stack[:len(t.stack)-1]
	return v
}

func (t *tracer) condition() (n int32, known bool) {
	v := t.pop()
	if n, known = v.number(); !known && t.locals != nil {
		t.guards = append(t.guards, guard{v, len(t.loads)})
	}
	return n, known
}

// control follows the instructions that open, close and leave blocks.
func (t *tracer) control() bool {
	switch r := t.r; r.Op {
	case wasmbin.Block, wasmbin.Loop, wasmbin.If:
		t.open()
	case wasmbin.Else:
		t.branch(0)
		l := &t.labels[len(t.labels)-1]
		t.locals, l.otherwise, t.stack = l.otherwise, nil, t.stack[:min(l.height, len(t.stack))]
	case wasmbin.End:
		t.close()
	case wasmbin.BrIf:
		n, known := t.condition()
		if !known || n != 0 {
			t.branch(r.A)
		}
		if known && n != 0 {
			t.locals = nil
		}
	case wasmbin.BrTable:
		t.pop()
		for _, depth := range tableTargets(t.body[r.Start+1 : r.End]) {
			t.branch(depth)
		}
		t.locals = nil
	case wasmbin.Br:
		t.branch(r.A)
		t.locals = nil
	case wasmbin.ReturnCall, wasmbin.ReturnCallIndirect:
		t.call()
		fallthrough
	case wasmbin.Return:
		t.branch(int64(len(t.labels) - 1))
		fallthrough
	case wasmbin.Unreachable:
		t.locals = nil
	case wasmbin.Try, wasmbin.TryTable:
		t.giveUp()
	default:
		return false
	}
	return true
}

func (t *tracer) open() {
	blockType := wasmbin.ValType(t.body[t.r.Start+1])
	if blockType < wasmbin.Void || blockType > wasmbin.I32 {
		t.giveUp() // several values
	}
	l := label{loop: t.r.Op == wasmbin.Loop, hasResult: blockType != wasmbin.Void}
	if t.r.Op == wasmbin.If {
		n, known := t.condition()
		if !known || n == 0 {
			l.otherwise = t.merge(nil)
		}
		if known && n == 0 {
			t.locals = nil
		}
	}
	if l.loop && t.locals != nil {
		t.forgetLoopLocals()
	}
	l.height = len(t.stack)
	t.labels = append(t.labels, l)
}

// forgetLoopLocals allows for whatever earlier rounds of a loop have set.
func (t *tracer) forgetLoopLocals() {
	for r, depth := *t.r, 1; depth > 0 && r.Next(); t.fuel-- {
		switch r.Op {
		case wasmbin.Block, wasmbin.Loop, wasmbin.If:
			depth++
		case wasmbin.End:
			depth--
		case wasmbin.LocalSet, wasmbin.LocalTee:
			if r.A < int64(len(t.locals)) {
				t.locals[r.A] = t.locals[r.A].or(unknown)
			}
		}
	}
}

func (t *tracer) close() {
	last := len(t.labels) - 1
	if t.labels[last].loop {
		t.labels = t.labels[:last]
		return
	}
	t.branch(0)
	l := t.labels[last]
	t.locals = l.otherwise
	t.locals = t.merge(l.locals)
	t.labels, t.stack = t.labels[:last], t.stack[:min(l.height, len(t.stack))]
	if l.hasResult && t.locals != nil {
		t.push(l.result)
	}
}

func (t *tracer) branch(depth int64) {
	if depth >= int64(len(t.labels)) {
		t.giveUp()
		return
	}
	l := &t.labels[len(t.labels)-1-int(depth)]
	if t.locals == nil || l.loop {
		return
	}
	l.locals = t.merge(l.locals)
	if l.hasResult && len(t.stack) > 0 {
		l.result = l.result.or(t.stack[len(t.stack)-1])
	}
}

// merge adds the current locals to those that came by another path.
func (t *tracer) merge(into []value) []value {
	if t.fuel -= len(t.locals); t.fuel <= 0 {
		return into
	}
	if into == nil {
		return slices.Clone(t.locals)
	}
	for i, v := range t.locals {
		into[i] = into[i].or(v)
	}
	return into
}
