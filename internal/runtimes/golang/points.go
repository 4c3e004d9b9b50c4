package golang

// A Point is a moment in the runtime's work at which the host is told.
type Point int32

// The points.
const (
	// Wake is an allocation or a call from the host, after the host asked to hear of the next.
	Wake Point = iota
	// Refill is a Wake that names the cache which holds the countdown.
	Refill
	// Sample is an allocation that has run the countdown out.
	Sample
	// Redrawn follows a Sample that the runtime has taken for its own profile.
	Redrawn
	// Sweeping notes the block that Free is about. It raises no event.
	Sweeping
	// Free is the death of a sampled block.
	Free
	// Starting, Marking, Marked and Swept are the stages of a collection.
	Starting
	Marking
	Marked
	Swept
	// Exit is the end of the program.
	Exit
	// Schedule asks whether a goroutine may run during a forced collection.
	Schedule
	// Stuck is a forced collection that cannot go on.
	Stuck
)

// A Probe is a function in which a Point lies: at its end for Swept, and otherwise
// at its start.
type Probe struct {
	Point Point
	Func  uint32
	Name  string
	// Role and Purpose are for people.
	Role, Purpose string
}

// probes lists what is probed. Each function must take that many words of arguments
// and results, and be called from the other one named, or the runtime is not what
// we think it is.
var probes = []struct {
	point         Point
	name          string
	args          []uint64
	caller        string
	role, purpose string
}{
	{Wake, "runtime.mallocgc", []uint64{4}, "runtime.makeslice", "wake", "a new recording takes effect"},
	{Refill, "runtime.(*mcache).nextFree", []uint64{5}, "", "wake", "names the countdown"},
	{Sample, "runtime.profilealloc", []uint64{3}, "", "malloc", "the countdown has run out"},
	{Redrawn, "runtime.mProf_Malloc", []uint64{3}, "runtime.profilealloc", "malloc", "the guest's own profile takes a sample"},
	{Sweeping, "runtime.freeSpecial", []uint64{3}, "runtime.(*sweepLocked).sweep", "free", "names the block"},
	{Free, "runtime.mProf_Free", []uint64{1, 2}, "runtime.freeSpecial", "free", "a sampled block is swept"},
	{Starting, "runtime.gcBgMarkStartWorkers", []uint64{0}, "runtime.gcStart", "collect", "a collection is prepared"},
	{Marking, "runtime.gcMarkTinyAllocs", []uint64{0}, "runtime.gcStart", "collect", "marking begins"},
	{Marked, "runtime.gcSweep", []uint64{2}, "", "collect", "marking is done"},
	{Swept, "runtime.sweepone", []uint64{1}, "runtime.finishsweep_m", "collect", "sweeping is done"},
	{Exit, "runtime.exit", []uint64{1}, "", "exit", "a collection is forced first"},
	{Schedule, "runtime.isSystemGoroutine", []uint64{3}, "runtime.schedule", "guard", "goroutines wait for a forced collection"},
	{Stuck, "runtime.pidleput", []uint64{3}, "runtime.findRunnable", "guard", "a forced collection has stalled"},
	{Stuck, "runtime.throw", []uint64{2}, "", "guard", "a forced collection has failed"},
}
