package ledger

import (
	"github.com/heapsample/heapsample/internal/heapwalk"
	"github.com/heapsample/heapsample/tree"
)

// This file notices when memory grows though much of it is free, and keeps the pinned view.

// fragmentation is what a record knows of such growth.
type fragmentation struct {
	// grown adds it up. Until gaps is set, it is only suspected from the samples.
	grown int64
	// seemedFree is the most that the samples left free at any of that growth.
	seemedFree int64
	// gaps is the most that a walk found in gaps, and largestGap the largest of them.
	gaps, largestGap int64
	// refuted says that the last walk at a growth found the heap not to be fragmented.
	refuted bool
}

// leastFragmented is the least free space that is worth a word.
const leastFragmented = 2 << 20

// fragmented reports whether a quarter of the heap is in gaps, and no few of them hold it all.
func fragmented(t heapwalk.Totals) bool {
	return t.GapBytes >= leastFragmented && 4*t.GapBytes >= t.InUse+t.Free && 8*t.LargestGap <= t.GapBytes
}

// freeBySamples estimates the free part of the allocator's room, which is cheap enough to do at every growth.
func (rec *record) freeBySamples() (free, room int64) {
	const overhead = 8 // of a block
	m := rec.memory
	room = m.size - m.layout.Static.Bytes - m.grownOutside - m.takenBySbrk
	return room - m.lentByMalloc - int64(rec.sum.Bytes+overhead*rec.sum.Objects), room
}

func (rec *record) seemsMuchFree() bool {
	free, room := rec.freeBySamples()
	return rec.memory.layout.Deaths == Freed && !rec.late && free >= leastFragmented && 4*free >= room
}

// noteGrowth comes before the allocator's growth is entered.
func (rec *record) noteGrowth(bytes int64) {
	switch f := &rec.fragmentation; {
	case !rec.seemsMuchFree():
		f.refuted = false
		f.dropSuspicion()
	case !f.refuted:
		free, _ := rec.freeBySamples()
		f.grown, f.seemedFree = f.grown+bytes, max(f.seemedFree, free)
	}
}

// dropSuspicion forgets growth that no walk has borne out. It may have been noise in the samples.
func (f *fragmentation) dropSuspicion() {
	if f.gaps == 0 {
		f.grown, f.seemedFree = 0, 0
	}
}

// fillIn confirms a suspicion by a later walk, for a host that can make none at a growth.
// Gaps far beyond what seemed free then have been opened since.
func (f *fragmentation) fillIn(t heapwalk.Totals) {
	if f.grown > 0 && f.gaps == 0 && fragmented(t) && 2*t.GapBytes <= 3*f.seemedFree {
		f.gaps, f.largestGap = t.GapBytes, t.LargestGap
	}
}

// BeforeGrowth looks for fragmentation, when the allocator has asked for the memory to
// become that large and has yet to use it. It calls books only if much seems to be free, and
// the memory is a quarter larger than at the last such walk. So all the walks together
// cost a few times what the last one does.
func (h *Heap) BeforeGrowth(size int64, books func() (Books, bool)) {
	if !h.worthWalking(size) {
		return
	}
	b, ok := books()
	if !ok {
		return
	}
	totals, err := b.Walk(nil)
	var comparisons []*comparison
	if err == nil && fragmented(totals) {
		comparisons, _ = h.copySamples(b)
		totals, err = compare(b, comparisons)
	}
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	for _, rec := range h.records {
		f := &rec.fragmentation
		f.refuted = err != nil || !fragmented(totals)
		f.dropSuspicion()
		if !f.refuted && totals.GapBytes > f.gaps {
			f.gaps, f.largestGap = totals.GapBytes, totals.LargestGap
		}
	}
	for _, c := range comparisons {
		if err == nil && c.record.heap != nil && (c.record.pinnedAtGrowth == nil || totals.GapBytes > c.record.pinnedAtGrowth.gaps) {
			c.record.pinnedAtGrowth = c.pinned(totals)
		}
	}
}

func (h *Heap) worthWalking(size int64) bool {
	h.ledger.mu.Lock()
	defer h.ledger.unlock()
	for _, rec := range h.records {
		if 4*size >= 5*h.walkedAt && rec.seemsMuchFree() {
			h.walkedAt = size
			return true
		}
	}
	return false
}

// pinned is the pinned view of one heap at one moment.
type pinned struct {
	// gaps is the true total.
	gaps     int64
	byBucket map[*bucket]tree.Estimate
}

// pinned weighs each block's share of the gaps as the block itself is weighed.
func (c *comparison) pinned(t heapwalk.Totals) *pinned {
	p := &pinned{t.GapBytes, map[*bucket]tree.Estimate{}}
	for i := range c.blocks {
		if b := &c.blocks[i]; b.pins > 0 {
			chance := b.drawnAt.chance(b.size, 1)
			bytes := float64(b.pins) / chance
			p.byBucket[b.bucket] = p.byBucket[b.bucket].Add(tree.Estimate{Bytes: bytes, Objects: 1 / chance, Variance: bytes * bytes * (1 - chance), Samples: 1})
		}
	}
	return p
}

// mostPinned returns the view at the last audit or, if the gaps were larger then, at a
// growth. A tidy program frees in the end the very blocks that made it grow. It may be nil.
func (rec *record) mostPinned() *pinned {
	if rec.pinnedAtAudit == nil || rec.pinnedAtGrowth != nil && rec.pinnedAtGrowth.gaps > rec.pinnedAtAudit.gaps {
		return rec.pinnedAtGrowth
	}
	return rec.pinnedAtAudit
}

// pinnedEntries returns the view, and the true size of its gaps.
func (r *Recording) pinnedEntries() (entries []entry, gaps int64) {
	for rec := range r.records {
		if p := rec.mostPinned(); p != nil && rec.memory.size > 0 {
			gaps += p.gaps
			for b, e := range p.byBucket {
				entries = append(entries, entry{Estimate: e, bucket: b, ordinal: b.number})
			}
		}
	}
	return entries, gaps
}
