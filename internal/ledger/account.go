package ledger

import (
	"math"

	"github.com/heapsample/heapsample/tree"
)

// Account returns the sum of the heaps' accounts, or nil if none has linear memory.
func (r *Recording) Account() *tree.Account {
	r.ledger.refresh()
	r.ledger.mu.Lock()
	defer r.ledger.unlock()
	r.freeParked()
	return r.account()
}

func (r *Recording) account() *tree.Account {
	var sum tree.Account
	add := func(to *tree.Part, part tree.Part) {
		*to = tree.Part{Bytes: to.Bytes + part.Bytes, Certainty: worse(to.Certainty, part.Certainty)}
	}
	for rec := range r.records {
		if rec.memory.size == 0 {
			continue
		}
		a := rec.account()
		sum.Size, sum.Instances = sum.Size+a.Size, sum.Instances+a.Instances
		add(&sum.Static, a.Static)
		add(&sum.Live, a.Live)
		add(&sum.Outside, a.Outside)
	}
	if sum.Size == 0 {
		return nil
	}
	// An estimate can exceed the room there is. It is cut only here, in the sum: one
	// heap's excess makes up for another's shortfall, and to cut each would bias the whole.
	sum.Live.Bytes = min(sum.Live.Bytes, heapRoom(&sum))
	sum.Held = tree.Part{
		Bytes:     heapRoom(&sum) - sum.Live.Bytes,
		Certainty: worse(sum.Static.Certainty, worse(sum.Live.Certainty, sum.Outside.Certainty)),
	}
	return &sum
}

// heapRoom returns what an account leaves for the allocator.
func heapRoom(a *tree.Account) int64 { return a.Size - a.Static.Bytes - a.Outside.Bytes }

// account divides one heap's memory, but for what is Held.
func (rec *record) account() tree.Account {
	m, exact := rec.memory, rec.recording.widest == Exact
	a := tree.Account{
		Size:      m.size,
		Instances: m.instances,
		Static:    m.layout.Static,
		Live:      tree.Part{Bytes: int64(math.Round(rec.sum.Bytes)), Certainty: tree.Exact},
		Outside:   tree.Part{Bytes: m.size - m.layout.Initial - m.grownInside, Certainty: tree.Exact},
	}
	if !exact {
		a.Live.Certainty = tree.Estimated
	}
	if m.layout.Partial || rec.late || rec.recording.missedFrees > 0 || rec.stale() || m.layout.Deaths == Unseen {
		a.Live.Certainty = tree.Unknown
	}
	if m.layout.Blind || a.Outside.Bytes != m.grownOutside {
		a.Outside.Certainty = tree.Unknown
	}
	// Blocks for which there is no room must lie in memory that was grown elsewhere, or
	// in static data. An estimate proves that only of a part that is in doubt already.
	for _, part := range []*tree.Part{&a.Outside, &a.Static} {
		excess := a.Live.Bytes - heapRoom(&a)
		if excess > 0 && part.Bytes > 0 && (exact || part.Certainty == tree.Unknown) {
			part.Bytes, part.Certainty = max(part.Bytes-excess, 0), tree.Unknown
		}
	}
	return a
}

func worse(a, b tree.Certainty) tree.Certainty {
	if a == tree.Unknown || (a == tree.Estimated && b != tree.Unknown) {
		return a
	}
	return b
}
