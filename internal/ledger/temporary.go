package ledger

import (
	"slices"

	"github.com/heapsample/heapsample/tree"
)

// temporaryWithin is the most bytes that a thread allocates between the birth and the
// death of a block that counts as temporary.
const temporaryWithin = 1024

// A newborn is a sample that could yet prove to be temporary.
type newborn struct {
	address uint64
	// end is the thread's count just after it.
	end    int64
	bucket *bucket
	weight tree.Estimate
}

// newborns are one countdown's, oldest first. Those before first are too old.
type newborns struct {
	list  []newborn
	first int
}

// add notes a sample.
func (n *newborns) add(b newborn) {
	n.expire(b.end)
	if n.first > len(n.list)/2 {
		n.list, n.first = slices.Delete(n.list, 0, n.first), 0
	}
	n.list = append(n.list, b)
}

func (n *newborns) expire(count int64) {
	for n.first < len(n.list) && count-n.list[n.first].end > temporaryWithin {
		n.first++
	}
}

// died notes that the thread frees a block when its count is that.
func (n *newborns) died(address uint64, count int64) {
	n.expire(count)
	for i := len(n.list) - 1; i >= n.first; i-- {
		if b := &n.list[i]; b.address == address {
			change(&b.bucket.temporary, b.weight)
			n.list = slices.Delete(n.list, i, i+1)
			return
		}
	}
}
