package allocator

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// A code answers questions about a module's functions. To decode them all would
// take too long, so each question is first put to the raw bytes, which can only
// say yes too often.
type code struct {
	m        *wasmbin.Module
	flows    map[uint32]*flow
	outlines map[uint32]*outline
	// mayCall lists by callee the functions that look as if they call it, and
	// mayGrow those that look as if they grow memory.
	mayCall [][]uint32
	mayGrow []uint32
	// segfault is the import with which checked loads and stores fail, or -1.
	segfault int64
}

// An outline is what occurs in a function, in no order.
type outline struct {
	ops   [256]bool // those without a prefix
	fills bool
	// numbers holds the constants, and the offsets of loads and stores.
	numbers map[int32]bool
	callees map[uint32]bool
}

func newCode(m *wasmbin.Module) code {
	c := code{m: m, flows: map[uint32]*flow{}, outlines: map[uint32]*outline{}, mayCall: make([][]uint32, len(m.Funcs))}
	c.segfault = -1
	for _, i := range m.Imports {
		if i.Kind == wasmbin.KindFunc && i.Name == "segfault" {
			c.segfault = int64(i.Index)
		}
	}
	note := func(list *[]uint32, f int) {
		if n := len(*list); n == 0 || (*list)[n-1] != uint32(f) {
			*list = append(*list, uint32(f))
		}
	}
	for f := range m.Funcs {
		body := m.Funcs[f].Body
		for i, b := range body {
			if op := wasmbin.Op(b); op == wasmbin.Call || op == wasmbin.ReturnCall {
				if callee, n := binary.Uvarint(body[i+1:]); n > 0 && callee < uint64(len(m.Funcs)) {
					note(&c.mayCall[callee], f)
				}
			}
		}
		if n := bytes.Count(body, growBytes); n > 0 && n > bytes.Count(body, trapBytes) {
			note(&c.mayGrow, f)
		}
	}
	return c
}

var (
	growBytes = new(wasmbin.Writer).MemoryGrow().Bytes
	// trapBytes is a common sequence that has growBytes in it.
	trapBytes = new(wasmbin.Writer).If(wasmbin.Void).Op(wasmbin.Unreachable, wasmbin.End).Bytes
)

func (c *code) flow(f uint32) *flow {
	if c.flows[f] == nil {
		c.flows[f] = trace(c.m, f, c.segfault, nil)
	}
	return c.flows[f]
}

func (c *code) outline(f uint32) *outline {
	if o := c.outlines[f]; o != nil {
		return o
	}
	o := &outline{numbers: map[int32]bool{}, callees: map[uint32]bool{}}
	for r := c.m.Instrs(f); r.Next(); {
		if int(r.Op) < len(o.ops) {
			o.ops[r.Op] = true
		}
		o.fills = o.fills || r.Op == wasmbin.MemoryFill
		switch {
		case r.Op == wasmbin.I32Const || r.Op >= wasmbin.I32Load && r.Op <= wasmbin.I64Store32:
			o.numbers[int32(r.A)] = true
		case (r.Op == wasmbin.Call || r.Op == wasmbin.ReturnCall) && r.A < int64(len(c.m.Funcs)):
			o.callees[uint32(r.A)] = true
		}
	}
	c.outlines[f] = o
	return o
}

// hasAny reports whether one of the numbers occurs.
func (o *outline) hasAny(numbers ...int32) bool {
	return slices.ContainsFunc(numbers, func(n int32) bool { return o.numbers[n] })
}

// shared counts the static data that two functions both use, as the parts of one
// allocator do.
func (o *outline) shared(other *outline) (count int) {
	for n := range o.numbers {
		isMask := n&(n-1) == 0 || n&(n+1) == 0
		if n > 256 && !isMask && other.numbers[n] {
			count++
		}
	}
	return count
}

func (c *code) imported(f uint32) bool { return c.m.Funcs[f].Body == nil }

// callers returns the functions that call f directly, in order.
func (c *code) callers(f uint32) []uint32 {
	return slices.DeleteFunc(slices.Clone(c.mayCall[f]), func(g uint32) bool { return g == f || !c.outline(g).callees[f] })
}

// mentions reports whether the bytes of f may hold one of the constants.
func (c *code) mentions(f uint32, numbers ...int32) bool {
	return slices.ContainsFunc(numbers, func(n int32) bool {
		// Without the opcode, which is too common to search for quickly.
		var room [6]byte
		w := wasmbin.Writer{Bytes: room[:0]}
		return bytes.Contains(c.m.Funcs[f].Body, w.I32Const(n).Bytes[1:])
	})
}

// fits reports whether f has a few i32 parameters, that many i32 results, and a
// size in bytes within bounds.
func (c *code) fits(f uint32, results, least, most int) bool {
	signature, size := c.m.Signature(f), len(c.m.Funcs[f].Body)
	params := len(signature.Params)
	return size >= least && size <= most && params >= 1 && params <= 5 && signature.IsI32(params, results)
}

// filter returns the functions that pass a test, in order.
func (c *code) filter(test func(f uint32) bool) (found []uint32) {
	for f := range uint32(len(c.m.Funcs)) {
		if test(f) {
			found = append(found, f)
		}
	}
	return found
}

// hasText reports whether the module's data holds a text.
func (c *code) hasText(text string) bool {
	return slices.ContainsFunc(c.m.Data, func(d wasmbin.Segment) bool { return bytes.Contains(d.Bytes, []byte(text)) })
}
