package allocator

import (
	"slices"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// Opcodes that only the tracer tells apart.
const (
	typedSelect wasmbin.Op = 0x1c
	tableSet    wasmbin.Op = 0x26
	i32LtS      wasmbin.Op = 0x48
	i64Ctz      wasmbin.Op = 0x7a
	bulk        wasmbin.Op = 0xfc << 16
	simd        wasmbin.Op = 0xfd << 16
	atomic      wasmbin.Op = 0xfe << 16
)

// effects gives the operands and results of plain instructions. The first range
// that fits applies. At any other instruction the tracer gives up.
var effects = []struct {
	first, last  wasmbin.Op
	pops, pushes int
}{
	{wasmbin.Nop, wasmbin.Nop, 0, 0}, {wasmbin.Drop, wasmbin.Drop, 1, 0},
	{wasmbin.MemorySize, wasmbin.MemorySize, 0, 1}, {wasmbin.MemoryGrow, wasmbin.MemoryGrow, 1, 1},
	{wasmbin.GlobalSet, wasmbin.GlobalSet, 1, 0},
	{wasmbin.TableGet, wasmbin.TableGet, 1, 1}, {tableSet, tableSet, 2, 0},
	{wasmbin.RefNull, wasmbin.RefNull, 0, 1}, {wasmbin.RefIsNull, wasmbin.RefIsNull, 1, 1}, {wasmbin.RefFunc, wasmbin.RefFunc, 0, 1},
	{wasmbin.I64Const, wasmbin.F64Const, 0, 1},
	// Arithmetic with one operand, then the rest of it.
	{0x45, 0x45, 1, 1}, {0x50, 0x50, 1, 1}, {0x67, 0x69, 1, 1}, {0x79, 0x7b, 1, 1}, {0x8b, 0x91, 1, 1},
	{0x99, 0x9f, 1, 1}, {0xa7, 0xc4, 1, 1}, {bulk, bulk + 7, 1, 1}, {0x46, 0xa6, 2, 1},
	{wasmbin.MemoryCopy, wasmbin.MemoryFill, 3, 0},
	// Vectors, as far as copying and clearing take them: load, store, const, splat, replace.
	{simd, simd + 10, 1, 1}, {simd + 11, simd + 11, 2, 0}, {simd + 12, simd + 12, 0, 1}, {simd + 15, simd + 20, 1, 1},
	{simd + 28, simd + 28, 2, 1},
	// Locks: notify, wait, fence, load, store, read-modify-write, compare-exchange.
	{atomic, atomic, 2, 1}, {atomic + 1, atomic + 2, 3, 1}, {atomic + 3, atomic + 3, 0, 0}, {atomic + 16, atomic + 22, 1, 1},
	{atomic + 23, atomic + 29, 2, 0}, {atomic + 30, atomic + 71, 2, 1}, {atomic + 72, atomic + 78, 3, 1},
}

// compute follows an instruction that does not branch.
func (t *tracer) compute() {
	switch r := t.r; {
	case r.OtherMemory():
		t.giveUp()
	case r.Op >= wasmbin.LocalGet && r.Op <= wasmbin.LocalTee:
		t.local()
	case r.Op == wasmbin.I32Const:
		t.push(number(int32(r.A)))
	case r.Op == wasmbin.GlobalGet && r.A == t.asyncify:
		t.push(number(0))
	case r.Op == wasmbin.GlobalGet:
		t.push(value{terms: []term{{index: ofGlobal}}})
	case r.Op == wasmbin.Call || r.Op == wasmbin.CallIndirect:
		t.call()
	case r.Op == wasmbin.Select || r.Op == typedSelect:
		condition, b, a := t.pop(), t.pop(), t.pop()
		if n, known := condition.number(); !known {
			a = a.or(b).or(value{from: condition.from})
		} else if n == 0 {
			a = b
		}
		t.push(a)
	case r.Op >= wasmbin.I32Load && r.Op < wasmbin.I32Store:
		t.load(t.pop().plus(int32(r.A)))
	case r.Op >= wasmbin.I32Store && r.Op <= wasmbin.I64Store32:
		v := t.pop()
		t.writes = true
		t.stores = append(t.stores, store{t.pop().plus(int32(r.A)), v})
	case r.Op == wasmbin.I32Eqz:
		t.push(t.binary(wasmbin.I32Eq, t.pop(), number(0)))
	case r.Op >= wasmbin.I32Eq && r.Op <= wasmbin.I32GeU, r.Op >= wasmbin.I32Add && r.Op <= wasmbin.I32Rotl:
		b := t.pop()
		t.push(t.binary(r.Op, t.pop(), b))
	default:
		t.plain()
	}
}

func (t *tracer) load(address value) {
	t.loads = append(t.loads, address)
	loaded := unknown
	if address.inFrame() {
		loaded = value{terms: []term{{index: ofFrame}}}
	} else if variable, ok := address.number(); ok {
		loaded.path = path{variable: variable, loads: 1}
	} else if address.path.loads > 0 {
		loaded.path = path{variable: address.path.variable, loads: address.path.loads + 1}
	}
	t.push(loaded)
}

func (t *tracer) local() {
	switch r := t.r; {
	case r.A >= int64(len(t.locals)):
		t.giveUp()
	case r.Op == wasmbin.LocalGet:
		t.push(t.locals[r.A])
	default:
		if t.locals[r.A] = t.pop(); r.Op == wasmbin.LocalTee {
			t.push(t.locals[r.A])
		}
	}
}

func (t *tracer) binary(op wasmbin.Op, a, b value) value {
	if _, ok := a.number(); ok && op != wasmbin.I32Sub && op != wasmbin.I32Shl {
		a, b = b, a
	}
	m, aKnown := a.number()
	switch n, known := b.number(); {
	case !known:
	case op == wasmbin.I32Add:
		if p, ok := a.param(0).Index(); ok {
			t.sums = append(t.sums, term{parameter, int32(p), n})
		}
		return a.plus(n)
	case op == wasmbin.I32Sub:
		return a.plus(-n)
	case op >= i32LtS && op <= wasmbin.I32GeU:
		t.compares = append(t.compares, compare{a, n})
	case op == wasmbin.I32Or && aKnown:
		return number(m | n)
	case op == wasmbin.I32Shl && aKnown:
		return number(m << (n & 31))
	case op == wasmbin.I32And && aKnown:
		return number(m & n)
	case op == wasmbin.I32Shl:
		return value{terms: unknown.terms, from: a.from, stride: 1 << (n & 31)}
	case op == wasmbin.I32Mul:
		return value{terms: unknown.terms, from: a.from, stride: n}
	case op == wasmbin.I32Or && n == 1 && t.asyncify >= 0: // "running, or rewinding to this call"
		return b
	case (op == wasmbin.I32Eq || op == wasmbin.I32Ne) && aKnown:
		if (m == n) == (op == wasmbin.I32Eq) {
			return number(1)
		}
		return number(0)
	}
	return value{terms: unknown.terms, from: a.from | b.from}
}

func (t *tracer) plain() {
	for _, e := range effects {
		if t.r.Op < e.first || t.r.Op > e.last {
			continue
		}
		t.writes = t.writes || t.r.Op == wasmbin.GlobalSet || t.r.Op == wasmbin.MemoryGrow || t.r.Op >= wasmbin.MemoryCopy
		v := unknown
		for range e.pops {
			v.from |= t.pop().from
		}
		if t.r.Op == wasmbin.I32Clz || t.r.Op == wasmbin.I32Ctz {
			v.from |= fromLog
		}
		if e.pushes > 0 {
			t.push(v)
		}
		return
	}
	t.giveUp()
}

func (t *tracer) call() {
	c := call{callee: uint32(t.r.A), indirect: t.r.Op == wasmbin.CallIndirect || t.r.Op == wasmbin.ReturnCallIndirect}
	var signature wasmbin.FuncType
	switch {
	case t.locals == nil:
		return
	case c.indirect && t.r.A < int64(len(t.m.Types)):
		t.pop()
		signature = t.m.Types[t.r.A]
	case !c.indirect && t.r.A < int64(len(t.m.Funcs)):
		signature = t.m.Signature(c.callee)
	default:
		t.giveUp()
	}
	if t.fuel -= len(signature.Params) + len(signature.Results); t.fuel <= 0 {
		return
	}
	for range signature.Params {
		c.args = append(c.args, t.pop())
	}
	if slices.Reverse(c.args); t.inline(c) || t.access(c) {
		return
	}
	for range signature.Results {
		t.push(value{terms: []term{{source: result, index: int32(len(t.calls))}}})
	}
	c.fatal = t.r.End < len(t.body) && wasmbin.Op(t.body[t.r.End]) == wasmbin.Unreachable
	t.calls = append(t.calls, c)
}

// inline follows a call to a tiny function that only computes. Older Rust
// leaves every step of its dlmalloc, such as "address - 8", a function of its own.
func (t *tracer) inline(c call) bool {
	if t.inlined || c.indirect || len(t.m.Funcs[c.callee].Body) > maxInlined {
		return false
	}
	inner := tracer{m: t.m, inlined: true}
	callee := inner.run(c.callee, c.args)
	if t.fuel -= len(inner.body) + len(inner.locals); len(callee.returns.terms) == 0 || callee.writes || len(callee.calls) > 0 {
		return false
	}
	t.loads, t.compares = append(t.loads, callee.loads...), append(t.compares, callee.compares...)
	t.push(callee.returns)
	return true
}

// access follows a call that stands for a load or a store. Emscripten's SAFE_HEAP
// replaces each with a function that checks the address, and then does it.
func (t *tracer) access(c call) bool {
	if t.segfault < 0 || t.inlined || c.indirect || len(t.m.Funcs[c.callee].Body) > maxAccessor {
		return false
	}
	inner := tracer{m: t.m, inlined: true}
	callee, results := inner.run(c.callee, c.args), len(t.m.Signature(c.callee).Results)
	t.fuel -= len(inner.body) / 8 // a call is a few bytes, and these are most of the function
	switch {
	case !slices.ContainsFunc(callee.calls, func(c call) bool { return !c.indirect && int64(c.callee) == t.segfault }):
		return false
	case results == 0 && len(callee.stores) == 1:
		t.writes, t.stores = true, append(t.stores, callee.stores[0])
	case results == 1 && len(callee.loads) > 0 && !callee.writes:
		t.load(callee.loads[len(callee.loads)-1])
	default:
		return false
	}
	return true
}
