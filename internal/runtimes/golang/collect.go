package golang

import (
	"errors"
	"fmt"
)

// A collector follows the runtime's collections, and forces one.
//
// The linker drops runtime.GC from a program that does not call it, so the host
// makes the same calls itself, on the current goroutine. The program's other
// goroutines, its finalizers among them, are kept from running meanwhile.
type collector struct {
	stage  Point // the last of Starting, Marking, Marked and Swept, or else 0
	cycles uint32
	depth  int // of events being handled

	forcing   bool
	goroutine uint64 // on which the host makes its calls
	waiting   bool   // for marking to end
	exited    bool
	// outcome is that of the collection at exit, or of one that broke off.
	outcome error
}

var errStuck = errors.New("the Go runtime could not finish a collection")

func (g *Guest) follow(point Point) {
	switch {
	case point == Starting:
		g.stage = Starting
	case point == Marking && g.stage != Marking:
		g.stage = Marking
		g.cycles++
		g.books.BeginCollection()
	case point == Marked:
		g.stage = Marked
		if g.forcing {
			// The runtime has just let every goroutine go, and none has run yet.
			g.waiting = false
			g.inFrame(func(c *caller) { c.call(g.runtime.enableUser, 0) })
		}
	case point == Swept && g.stage == Marked:
		g.stage = Swept
		g.books.EndCollection()
	case point == Schedule && g.arg(0) == g.goroutine && byte(g.arg(1)) != 0:
		g.setArg(2, g.arg(2)&^0xff|bit(!g.waiting))
		g.machine.Set(Divert, uint64(g.runtime.Return))
	case point == Stuck:
		panic(errStuck) // the only way out of the guest; force gets it as an error
	case point == Exit && !g.exited:
		g.exit()
	}
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// exit collects, and leaves the exit code where it was even if that breaks off.
func (g *Guest) exit() {
	sp, code := g.machine.Get(SP), g.arg(0)
	err := g.force()
	if g.outcome != nil {
		g.machine.Set(SP, sp)
		g.setArg(0, code)
	}
	g.exited, g.outcome = true, err
}

// Collect forces a collection. The guest must be idle, or in a call to the host.
func (g *Guest) Collect() error {
	switch {
	case g.depth > 0:
		return errors.New("the guest is inside its allocator")
	case g.exited:
		return g.outcome
	}
	return g.force()
}

func (g *Guest) force() error {
	if g.outcome != nil {
		return g.outcome
	}
	if g.books.Following() { // otherwise a collection could change no figure
		if _, whole := g.Stack(); !whole || g.onSystemStack() {
			return errors.New("the guest has crashed")
		}
		if g.stage == Starting {
			return errors.New("a goroutine of the guest is in the middle of starting one")
		}
		if err := g.cycle(); err != nil {
			return err
		}
	}
	g.books.SetCurrent(true)
	return nil
}

func (g *Guest) cycle() error {
	const byCycle = 2 // gcTriggerCycle
	r, before := g.runtime, g.cycles
	g.forcing, g.goroutine = true, g.machine.Get(G)
	g.machine.Set(Forcing, 1)
	g.inFrame(func(c *caller) {
		c.call(r.enableUser, 0)
		c.awaitMarking() // what a cycle under way has marked may have died since
		c.call(r.gcStart, byCycle, 0, uint64(g.cycles+1))
		c.awaitMarking()
		for g.stage == Marked && g.outcome == nil {
			c.call(r.sweepOne)
		}
		c.call(r.enableUser, 1)
	})
	g.machine.Set(Forcing, 0)
	if g.forcing = false; g.outcome == nil && g.cycles == before {
		return errors.New("the Go runtime declined to start one")
	}
	return g.outcome
}

// A caller calls functions of the runtime.
type caller struct {
	*Guest
	resume func(place, function uint64) error
}

// inFrame pushes a frame for calls to be made from. The collector scans it and may
// move it, so it passes for that of a real function.
func (g *Guest) inFrame(calls func(*caller)) {
	size := uint64(g.runtime.frameSize(g.runtime.landing))
	sp := g.machine.Get(SP) - size
	clear(g.machine.Memory().slice(sp, size))
	g.machine.Set(SP, sp)
	calls(&caller{g, g.machine.Resume()})
	g.machine.Set(SP, g.machine.Get(SP)+size)
}

// call does the work of the runtime's own outer loop until the function returns:
// whenever the wasm stack unwinds, the PC to go on from is just below the stack
// pointer.
func (c *caller) call(pc uint64, args ...uint64) {
	if c.outcome != nil {
		return
	}
	c.machine.Set(SP, c.machine.Get(SP)-8)
	c.machine.Memory().setWord(c.machine.Get(SP), c.runtime.landing)
	for i, value := range args {
		c.setArg(uint64(i), value)
	}
	for c.outcome == nil && (pc != c.runtime.landing || c.machine.Get(G) != c.goroutine && !c.onSystemStack()) {
		if err := c.resume(pc&placeMask, pc>>placeBits); errors.Is(err, errStuck) {
			c.outcome = errStuck
		} else if err != nil {
			c.outcome = fmt.Errorf("%w: %w", errStuck, err)
		}
		pc = c.machine.Memory().word(c.machine.Get(SP) - 8)
	}
}

// awaitMarking yields as Gosched does. While it waits the goroutine is held back
// with the others, which leaves the processor to the collector.
func (c *caller) awaitMarking() {
	for c.stage == Marking && c.outcome == nil {
		c.waiting = true
		c.call(c.runtime.mcall, c.machine.Get(SP)+8, c.runtime.yield) // a closure, and what it points to
	}
}
