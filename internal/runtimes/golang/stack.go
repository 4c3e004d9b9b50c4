package golang

import "bytes"

// A site is what unwinding needs to know of a return address.
type site struct {
	frame     int64
	allocator bool
}

func (g *Guest) site(pc uint64) site {
	s, ok := g.sites[pc]
	if !ok {
		name := g.runtime.name(g.runtime.functionAt(pc))
		s = site{g.runtime.frameSize(pc), bytes.HasPrefix(name, []byte("runtime.mallocgc")) || string(name) == "runtime.newobject"}
		g.sites[pc] = s
	}
	return s
}

// onSystemStack reports whether the scheduler's stack is in use, and not a goroutine's.
func (g *Guest) onSystemStack() bool {
	memory, running := g.machine.Memory(), g.machine.Get(G)
	return memory.word(memory.word(running+gM)+mG0) == running
}

// Stack returns the return addresses of a guest that is at the start of a function,
// innermost first, and whether it has them all. Work on the system stack is charged
// to the goroutine that asked for it. The result is valid until the next call.
func (g *Guest) Stack() (stack []uint64, whole bool) {
	r, memory, running := g.runtime, g.machine.Memory(), g.machine.Get(G)
	system, sp := g.onSystemStack(), g.machine.Get(SP)
	g.stack = g.stack[:0]
	for pc := memory.word(sp); ; pc = memory.word(sp) {
		sp += 8
		switch entry := pc &^ placeMask; {
		case entry == r.goexit:
			if n := len(g.stack); n > 1 && g.stack[n-1]&^placeMask == r.main {
				g.stack = g.stack[:n-1]
			}
			return g.stack, true
		case system && (entry == r.systemstack || entry == r.morestack):
			m := memory.word(running + gM)
			if running, system = memory.word(m+uint64(r.curg)), false; running == 0 || memory.word(running+gM) != m {
				return g.stack, running == 0
			}
			pc, sp = memory.word(running+gSavedPC), memory.word(running+gSavedSP)
		case system && entry == r.mcall:
			return g.stack, true // the scheduler works for nobody
		}
		s := g.site(pc)
		if s.frame < 0 || (!system && (sp < memory.word(running+gStackLow) || sp >= memory.word(running+gStackHigh))) {
			return g.stack, system // the system stack has no marked end
		}
		if pc>>placeBits != uint64(r.Return) && (!s.allocator || len(g.stack) > 0) {
			g.stack = append(g.stack, pc)
		}
		sp += uint64(s.frame)
	}
}
