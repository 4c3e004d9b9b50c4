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
	// sums holds the results of adding a constant to a parameter.
	sums    []term
	returns value
	// writes says that the function itself changes memory or a global.
	writes bool
	// diverges says that the function never returns.
	diverges bool
}

type call struct {
	callee   uint32
	indirect bool
	args     []value
	// fatal says that the compiler knew the callee never to return.
	fatal bool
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

// trace follows a function. fixed gives the value of any parameter that is a constant.
func trace(m *wasmbin.Module, f uint32, segfault int64, fixed map[int]int32) *flow {
	args := make([]value, min(len(m.Signature(f).Params), maxParams+1))
	for i := range args {
		args[i] = value{terms: []term{{source: parameter, index: int32(i)}}, from: 1 << i}
		if n, ok := fixed[i]; ok {
			args[i] = number(n)
		}
	}
	return (&tracer{m: m, segfault: segfault}).run(f, args)
}

func (t *tracer) run(f uint32, args []value) *flow {
	t.r, t.body, t.asyncify = t.m.Instrs(f), t.m.Funcs[f].Body, asyncifyState(t.m, f)
	t.fuel = fuelPerByte * len(t.body)
	count, results := len(args)+int(t.r.Locals), len(t.m.Signature(f).Results)
	if len(t.body) > maxTraced || len(args) > maxParams || count >= t.fuel {
		return &flow{}
	}
	t.locals = slices.Repeat([]value{number(0)}, count+1) // never nil
	copy(t.locals, args)
	t.labels = []label{{results: results}}
	for t.fuel > 0 && len(t.labels) > 0 && t.r.Next() {
		if !t.control() && t.locals != nil {
			t.compute()
		}
	}
	if t.fuel <= 0 || len(t.labels) > 0 {
		return &flow{}
	}
	t.whole, t.diverges = true, t.locals == nil
	if results > 0 {
		t.returns = t.pop()
	}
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
