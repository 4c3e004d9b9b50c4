package wazeroheap

import (
	"context"
	"slices"

	"github.com/tetratelabs/wazero/experimental"

	"github.com/heapsample/heapsample/internal/allocator"
	"github.com/heapsample/heapsample/internal/ledger"
	"github.com/heapsample/heapsample/internal/unwind"
	"github.com/heapsample/heapsample/internal/wasmbin"
	"github.com/heapsample/heapsample/tree"
)

// An entry of a stack is a function's index above an offset in the original code,
// with these flags on top.
const (
	// foreign is another module's function. The entry's low half indexes its name.
	foreign uint64 = 1 << (63 - iota)
	// added is a function that the probes added.
	added
	// hooked is one of the allocator's functions.
	hooked
	// owner is a function below which allocations are not counted.
	owner

	functionShift = 32
	functionMask  = 1<<24 - 1
)

func (p *program) locate(frame unwind.Frame) uint64 {
	if frame.Foreign {
		return foreign | p.foreignName(frame.Definition.DebugName())
	}
	function := frame.Definition.Index()
	hook := p.probed.Hooks[function]
	switch {
	case hook != nil && hook.Role != allocator.Ignore:
		location := hooked | uint64(hook.Func)<<functionShift
		if hook.Role.Allocates() && !hook.Forwards {
			location |= owner
		}
		return location
	case int(function) >= len(p.module.Funcs):
		return added
	}
	location := uint64(function)<<functionShift | uint64(p.probed.Original(frame.Offset))
	if hook != nil {
		location |= owner
	}
	return location
}

func (p *program) foreignName(name string) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.foreign, name)
	if i < 0 {
		i, p.foreign = len(p.foreign), append(p.foreign, name)
	}
	return uint64(i)
}

// origin returns the stack of the code that asked, without the allocator's
// frames, and reports whether there were any.
//
// This is where each block counts once: a request is an inner one if, beyond the
// function that reports it, the stack has an owner. Unlike a flag in the guest,
// the stack cannot be left wrong by a trap, and it sees through indirect calls.
func (in *instance) origin(ctx context.Context, frames experimental.StackIterator) (origin ledger.Origin, inAllocator bool) {
	if g, ok := in.collector.(*goInstance); ok {
		return g.goOrigin(ctx), true
	}
	stack, whole := in.walker.Walk(frames)
	const reporters = 2 // the event function, and its caller
	cut := min(reporters, len(stack))
	for i, location := range stack {
		if location&hooked != 0 {
			cut, inAllocator = i+1, true
		}
		if location&owner != 0 && i >= reporters {
			origin.Inner = true
		}
	}
	if n := len(stack); n > cut && stack[n-1] == added {
		stack = stack[:n-1] // the start function
	}
	if !whole {
		in.profiler.program.warn("some stacks lack their outer frames, and nested allocations may count twice: " +
			"this version of wazero is not known, or the compiled module was closed while in use")
		stack = append(stack, ledger.Truncated)
	} else if cut == len(stack) && inAllocator {
		cut-- // the host called the allocator itself
	}
	origin.Stack, origin.ID, origin.Context = stack[cut:], in.walker.ID(), ctx
	return origin, inAllocator
}

// Frames is part of ledger.Source.
func (p *program) Frames(location uint64, byLine bool) []tree.Frame {
	if p.plan.Go != nil {
		return p.plan.Go.Frames(location, byLine)
	}
	if location&foreign != 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		return []tree.Frame{{Name: p.foreign[uint32(location)]}}
	}
	if location == added {
		return nil
	}
	function := uint32(location >> functionShift & functionMask)
	if location&hooked != 0 {
		for _, e := range p.module.Exports {
			if e.Kind == wasmbin.KindFunc && e.Index == function {
				return []tree.Frame{{Name: e.Name}}
			}
		}
	}
	return p.symbols.Frames(function, uint32(location), byLine)
}
