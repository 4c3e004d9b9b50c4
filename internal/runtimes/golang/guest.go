package golang

import (
	"math"
	"math/rand/v2"
)

// A Register is a global of the running module.
type Register int

// The registers. The last two are added with the probes.
const (
	SP Register = iota
	G
	// Divert is 0, or the place in the wasm table of a function that runs instead
	// of the one that raised the event.
	Divert
	// Forcing is 1 during a forced collection.
	Forcing
	// Registers is how many there are.
	Registers
)

// A Machine is an instance of the module.
type Machine interface {
	// Memory is valid until the guest runs again.
	Memory() Memory
	Get(Register) uint64
	Set(Register, uint64)
	// Resume returns a function that runs the guest from a place in one of its table's
	// functions, until it returns or changes stack. It cannot be called from within itself.
	Resume() func(place, function uint64) error
}

// Books are where the guest's blocks are recorded.
type Books interface {
	// Limit is the count of bytes past which an allocation must go to Alloc.
	Limit() int64
	// Alloc is offered a block that takes the count to end, and reports whether it
	// is sampled.
	Alloc(address uint64, size, end int64) bool
	// Drew reports whether a recording has that interval, and if so whether it
	// sampled the block that ended at that count.
	Drew(interval, end int64) (exists, sampled bool)
	Free(address uint64)
	// Following reports whether any sampled block has yet to be freed.
	Following() bool
	BeginCollection()
	EndCollection()
	// SetCurrent says whether the last collection still describes the heap.
	SetCurrent(bool)
	Warn(string)
}

// A Guest follows one instance. Its methods are for the goroutine that runs it.
type Guest struct {
	runtime *Runtime
	machine Machine
	books   Books

	// cache is the address of the one mcache, or 0 before the first allocation. It
	// starts with the countdown, and the rate with which that was drawn.
	cache uint64
	// The countdown was set to armed when count bytes had been allocated. It runs to
	// the nearer of the books' limit and own, the next sample of the guest's profile.
	count, armed, own int64
	// drawing says that the runtime is between Sample and Redrawn.
	drawing bool

	collector
	sites map[uint64]site
	stack []uint64
}

// NewGuest returns a Guest for an instance that has not yet run.
func (r *Runtime) NewGuest(machine Machine, books Books) *Guest {
	return &Guest{runtime: r, machine: machine, books: books, sites: map[uint64]site{}}
}

// Ready reports whether a Wake has any effect yet.
func (g *Guest) Ready() bool { return g.cache != 0 }

// Handle acts on an event. A function is entered afresh when its stack has had to
// grow, so any event may come twice. The value is the address of a Free.
func (g *Guest) Handle(point Point, value uint64) {
	g.depth++
	defer func() { g.depth-- }()
	switch point {
	case Wake, Refill:
		g.wake(point)
	case Sample:
		g.sample()
	case Redrawn:
		if g.drawing {
			g.drawing = false
			g.adopt()
			g.arm()
		}
	case Free:
		// The size is the third argument of the caller.
		memory, sp := g.machine.Memory(), g.machine.Get(SP)
		g.books.Free(slot(value, memory.word(sp+8+uint64(g.runtime.frameSize(memory.word(sp)))+8+2*8)))
	default:
		g.follow(point)
	}
}

func (g *Guest) arg(i uint64) uint64 { return g.machine.Memory().word(g.machine.Get(SP) + 8 + 8*i) }

func (g *Guest) setArg(i, value uint64) { g.machine.Memory().setWord(g.machine.Get(SP)+8+8*i, value) }

// slot returns where a block starts. Those above 512 bytes may have a header
// before the address that the runtime gives.
func slot(address, size uint64) uint64 {
	if size > 512 {
		return address &^ 15
	}
	return address
}

func (g *Guest) countdown() int64 { return int64(g.machine.Memory().word(g.cache)) }

// adopt takes the runtime's countdown as that of the guest's own profile.
func (g *Guest) adopt() {
	g.armed = g.countdown()
	g.own = g.count + min(g.armed, math.MaxInt64/2)
}

// catchUp adds what has been allocated since the countdown was set.
func (g *Guest) catchUp() {
	left := g.countdown()
	g.count, g.armed = g.count+g.armed-left, left
}

func (g *Guest) arm() {
	g.armed = max(min(g.books.Limit(), g.own)-g.count, 0)
	g.machine.Memory().setWord(g.cache, uint64(g.armed))
}

func (g *Guest) wake(point Point) {
	g.books.SetCurrent(false)
	if g.cache == 0 && point == Refill {
		g.cache = g.arg(0)
		g.adopt()
	}
	if g.cache != 0 && !g.exited {
		g.catchUp()
		g.arm()
	}
}

// sample decides whose sample a block is. The runtime carries on only if it is one
// for the guest's own profile.
func (g *Guest) sample() {
	if g.drawing || g.cache == 0 {
		return
	}
	memory, address, size := g.machine.Memory(), g.arg(1), g.arg(2)
	rate := int64(memory.word(uint64(g.runtime.rate)))
	newRate := rate != int64(memory.word(g.cache+8))
	if g.countdown() >= 0 && !newRate {
		g.books.Warn("the Go runtime took a sample that its countdown does not explain, so the figures cannot be trusted")
		g.drawing = true
		return
	}
	g.catchUp()
	ours := !g.forcing && g.books.Alloc(slot(address, size), int64(size), g.count)
	theirs := g.count > g.own
	// At the same rate one set of samples serves both, so that the profiles agree.
	if exists, sampled := g.books.Drew(rate, g.count); exists {
		theirs, g.own = sampled, g.count+int64(rand.ExpFloat64()*float64(rate))
	}
	if g.drawing = theirs || newRate; g.drawing {
		return
	}
	g.arm()
	next := uint64(g.runtime.Return)
	if ours {
		// The record has no bucket, which the probe at Free allows for.
		g.setArg(0, address)
		g.setArg(1, 0)
		next = g.runtime.setBucket >> placeBits
	}
	g.machine.Set(Divert, next)
}
