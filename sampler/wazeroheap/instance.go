package wazeroheap

import (
	"context"
	"fmt"
	"slices"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/heapsample/heapsample/internal/allocator"
	"github.com/heapsample/heapsample/internal/filter"
	"github.com/heapsample/heapsample/internal/ledger"
	"github.com/heapsample/heapsample/internal/probe"
	"github.com/heapsample/heapsample/internal/unwind"
	"github.com/heapsample/heapsample/internal/wasmbin"
)

// An instance passes the events of one module instance to the ledger. Each thread
// of a guest is an instance. Like the guest, it runs on one goroutine at a time.
type instance struct {
	profiler  *Profiler
	module    api.Module
	memory    api.Memory
	heap      *ledger.Heap
	thread    *ledger.Thread
	allocated api.Global
	walker    *unwind.Walker

	size  int64 // of linear memory, when last looked at
	moves []*ledger.Move

	collector collector // nil unless the heap is garbage-collected
	current   bool      // the guest has not run since a forced collection
}

func (p *Profiler) bind(module api.Module) {
	p.pool.makeRoom()
	probed := p.program.probed
	guest := newMirror(module, probed)
	in := &instance{
		profiler:  p,
		module:    module,
		memory:    module.Memory(),
		allocated: module.ExportedGlobal(probed.Name(probe.Allocated)),
		walker:    unwind.New(guest.mark, p.program.locate),
		size:      sizeOf(module.Memory()),
	}
	var mirror ledger.Mirror = guest
	if p.program.plan.Go != nil {
		g := newGoInstance(in, guest.limit)
		in.collector, mirror = g, g
	} else if p.program.plan.Collected() {
		in.collector = newSweeper(in)
	}
	if in.walker.Interpreted {
		// The interpreter is Go code, so writing to it from another goroutine would be
		// a data race. It reports everything instead, which costs it little, and the
		// two tests are made here.
		guest.SetLimit(-1)
		guest.fill(0, filter.Slots, true)
		mirror = nil
	}
	in.thread = p.ledger.Join(module.Memory(), module.Name(), p.program.layout(in.size), mirror)
	in.heap = in.thread.Heap()
	p.pool.add(in)
}

// sizeOf is right for a full 4 GiB and for a shared memory, unlike Size.
func sizeOf(memory api.Memory) int64 {
	pages, _ := memory.Grow(0)
	return int64(pages) * wasmbin.PageSize
}

// bytesOf is valid until the guest runs again.
func bytesOf(memory api.Memory) []byte {
	bytes, _ := memory.Read(0, uint32(min(sizeOf(memory), 1<<32-1)))
	return bytes
}

func (in *instance) handle(ctx context.Context, params []uint64, frames experimental.StackIterator) {
	kind := probe.Kind(int32(params[0]))
	a, b, c := uint64(uint32(params[1])), uint64(uint32(params[2])), uint64(uint32(params[3]))
	switch kind {
	case probe.Free:
		if !in.walker.Interpreted || in.heap.Sampled(a) {
			in.heap.Free(a)
		}
	case probe.Move:
		if move := in.heap.BeginMove(a); move != nil {
			in.moves = append(in.moves, move)
		}
	case probe.Release:
		in.heap.Release(arenaKey(a))
	case probe.Grow:
		in.grew(ctx, int64(a), int32(b), frames)
	case probe.Runtime:
		in.collector.notice(ctx, int32(a), b)
	default:
		hook := &in.profiler.program.plan.Hooks[kind-probe.Alloc]
		in.allocatedBy(ctx, hook, block{address: a, old: b, arena: c, size: params[4]}, frames)
	}
	if in.collector != nil && (kind >= probe.Alloc || kind == probe.Free) {
		in.collector.sampled()
	}
	if in.profiler.checkIn != nil {
		in.profiler.checkIn()
	}
}

func arenaKey(arena uint64) uint64 { return 1<<32 | arena }

// A block is what an allocating hook reports. The address is 0 on failure.
type block struct{ address, old, arena, size uint64 }

func (in *instance) allocatedBy(ctx context.Context, hook *allocator.Hook, b block, frames experimental.StackIterator) {
	failed := b.address == 0 && b.size > 0
	if hook.Role == allocator.Realloc {
		if i := slices.IndexFunc(in.moves, func(m *ledger.Move) bool { return m.Address == b.old }); i >= 0 {
			in.heap.EndMove(in.moves[i], failed)
			in.moves = slices.Delete(in.moves, i, i+1)
		}
	}
	locate := func() ledger.Origin {
		origin, _ := in.origin(ctx, frames)
		return origin
	}
	if failed && !hook.Tentative {
		if origin := locate(); !origin.Inner {
			in.thread.Fail(b.size, false, origin)
		}
	}
	end := int64(in.allocated.Get())
	if b.address == 0 || !in.thread.Due(end) {
		return
	}
	if size := sizeOf(in.memory); size > in.size {
		in.size = size
		in.heap.Resize(size)
	}
	if b.size > uint64(in.size) || b.address+b.size > uint64(in.size) {
		in.profiler.program.warn(fmt.Sprintf("the %s hook #%d gave blocks that do not fit in memory, which are left out; "+
			"it is not an allocator, or its size is another parameter", hook.Role, hook.Func))
		return
	}
	allocation := ledger.Allocation{Address: b.address, Size: int64(b.size), End: end}
	if hook.InArena {
		allocation.Arena = arenaKey(b.arena)
	}
	in.thread.Alloc(allocation, locate)
}

func (in *instance) grew(ctx context.Context, pages int64, before int32, frames experimental.StackIterator) {
	origin, inAllocator := in.origin(ctx, frames)
	if before < 0 {
		in.thread.Fail(uint64(pages)*wasmbin.PageSize, true, origin)
		return
	}
	in.thread.Grow(pages*wasmbin.PageSize, (int64(before)+pages)*wasmbin.PageSize, inAllocator, origin)
}
