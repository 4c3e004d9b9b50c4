package probe

import (
	"github.com/heapsample/heapsample/internal/allocator"
	"github.com/heapsample/heapsample/internal/filter"
	"github.com/heapsample/heapsample/internal/wasmbin"
)

// A site emits the probe of one hook. A free is probed before it runs and an
// allocation after, so the host never hears of an address that another thread
// could own.
type site struct {
	*rewriter
	allocator.Hook
	kind    Kind
	returns wasmbin.ValType

	// The locals that the probe adds. Parameters are copied, because the body may
	// overwrite them.
	size, address, old, arena, moved, result uint32
}

func (r *rewriter) newSite(index int, firstLocal uint32) *site {
	s := &site{rewriter: r, Hook: r.hooks[index], kind: Alloc + Kind(index), returns: wasmbin.Void}
	if results := r.m.Signature(s.Func).Results; len(results) > 0 {
		s.returns = results[0]
	}
	for i, local := range []*uint32{&s.size, &s.address, &s.old, &s.arena, &s.moved, &s.result} {
		*local = firstLocal + uint32(i)
	}
	return s
}

func (s *site) locals() []wasmbin.ValType { return append([]wasmbin.ValType{wasmbin.I64}, i32s(5)...) }

func (s *site) prologue(w *wasmbin.Writer) {
	if ptr, ok := s.Ptr.Index(); ok {
		w.LocalGet(ptr)
		if s.PtrOffset != 0 {
			w.I32Const(s.PtrOffset).Op(wasmbin.I32Add)
		}
		w.LocalSet(s.old)
	}
	if arena, ok := s.Arena.Index(); ok {
		w.LocalGet(arena).LocalSet(s.arena)
	}
	switch s.Role {
	case allocator.Release:
		s.report(w, Release, s.arena)
		return
	case allocator.Free:
		s.report(s.ifMarked(w).GlobalGet(s.parked).If(wasmbin.Void), Free, s.old)
		w.Op(wasmbin.Else).LocalGet(s.old).GlobalSet(s.parked).Op(wasmbin.End, wasmbin.End)
		return
	case allocator.Realloc:
		s.report(s.ifMarked(w), Move, s.old)
		w.I32Const(1).LocalSet(s.moved).Op(wasmbin.End)
	}
	if address, ok := s.Address.Index(); ok {
		w.LocalGet(address).LocalSet(s.address)
	}
	s.saveSize(w)
	s.noteOuter(w, true)
	w.Block(s.returns)
}

// ifMarked leaves the if open. The probes test with if, not br_if or i32.eqz,
// because wazero then fuses the comparison with the jump.
//
//	(if (ref.is_null (table.get $filter (i32.shr_u (i32.mul (local.get $old) Multiplier) Shift)))
//	  (then)
//	  (else
func (s *site) ifMarked(w *wasmbin.Writer) *wasmbin.Writer {
	w.LocalGet(s.old).I32Const(filter.Multiplier).Op(wasmbin.I32Mul).I32Const(32 - filter.Bits).Op(wasmbin.I32ShrU)
	if s.target == ScriptThreads {
		return ifSlotIsSet(w)
	}
	return w.TableGet(s.table).Op(wasmbin.RefIsNull).If(wasmbin.Void).Op(wasmbin.Else)
}

// saveSize keeps the size asked for or, if there is none, the count so far.
func (s *site) saveSize(w *wasmbin.Writer) {
	size, ok := s.Size.Index()
	if !ok {
		w.GlobalGet(s.allocated).LocalSet(s.size)
		return
	}
	w.LocalGet(size).Op(wasmbin.I64ExtendI32U)
	if count, ok := s.Count.Index(); ok {
		w.LocalGet(count).Op(wasmbin.I64ExtendI32U, wasmbin.I64Mul)
	}
	w.LocalSet(s.size)
}

// epilogue closes the block that the prologue put around the body. The usual path
// runs straight through to its own return.
//
//	(if (local.get $address) (then
//	  (global.set $allocated (i64.add (global.get $allocated) (local.get $size)))
//	  (if (i64.le_s (global.get $allocated) (global.get $limit))  ;; and, in realloc, not $moved
//	    (then (return (local.get $result))))))
//	(call $event kind (local.get $address) (local.get $old) (local.get $arena) (local.get $size))
//	(local.get $result)
func (s *site) epilogue(w *wasmbin.Writer) {
	if !s.Role.Allocates() {
		return
	}
	result := func(op wasmbin.Op) {
		if s.returns != wasmbin.Void {
			w.Op(op).U32(s.result)
		}
	}
	w.Op(wasmbin.End)
	result(wasmbin.LocalSet)
	s.noteOuter(w, false)
	s.saveAddress(w)
	if _, ok := s.Size.Index(); !ok {
		w.GlobalGet(s.allocated).LocalGet(s.size).Op(wasmbin.I64Sub).LocalSet(s.size)
	}
	w.LocalGet(s.address).If(wasmbin.Void)
	w.GlobalGet(s.allocated).LocalGet(s.size).Op(wasmbin.I64Add).GlobalSet(s.allocated)
	w.GlobalGet(s.allocated).GlobalGet(s.limit).Op(wasmbin.I64LeS)
	if s.Role == allocator.Realloc {
		w.LocalGet(s.moved).Op(wasmbin.I32GtU)
	}
	w.If(wasmbin.Void)
	result(wasmbin.LocalGet)
	w.Op(wasmbin.Return, wasmbin.End, wasmbin.End)
	s.report(w, s.kind, s.address, s.old, s.arena, s.size)
	result(wasmbin.LocalGet)
}

// saveAddress sets the address local to the block, or to 0 on failure.
func (s *site) saveAddress(w *wasmbin.Writer) {
	switch s.Result {
	case allocator.Returned:
		if w.LocalGet(s.result); s.ResultOffset != 0 {
			w.I32Const(s.ResultOffset).Op(wasmbin.I32Add)
		}
	case allocator.Stored:
		w.LocalGet(s.result).If(wasmbin.I32).I32Const(0).Op(wasmbin.Else).LocalGet(s.address).Access(wasmbin.I32Load, 0).Op(wasmbin.End)
	case allocator.InPlace:
		w.LocalGet(s.old).I32Const(0).LocalGet(s.result).Op(wasmbin.Select)
	case allocator.Passed:
		return
	}
	w.LocalSet(s.address)
}
