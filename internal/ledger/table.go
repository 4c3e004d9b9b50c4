package ledger

import (
	"iter"
	"math/bits"
)

// A table holds live samples by address. Exact mode spends its time here, and
// against a map this saves a search for each block, and a cache miss for each free.
// It is open addressing with linear probing. The zero value is empty.
type table struct {
	slots []slot // a power of two
	// used says which slots hold a sample. It is apart from them so that it stays in the cache.
	used  []bool
	count int
	shift uint8 // leaves as many bits of a hash as number a slot
}

type slot struct {
	address uint64
	sample
}

// A table of more than shrinkAbove slots gives them back as it empties.
const leastSlots, shrinkAbove = 16, 1 << 16

// full is true at three quarters. A small table is kept half as full as that, which makes
// most searches a single step.
func (t *table) full() bool {
	return 8*t.count >= 3*len(t.slots) && (len(t.slots) < shrinkAbove || 4*t.count >= 3*len(t.slots))
}

func (t *table) home(address uint64) int {
	return int(address * 0x9e3779b97f4a7c15 >> (t.shift & 63))
}

// find returns the slot of an address, or the empty one where it would go.
func (t *table) find(address uint64) int {
	i := t.home(address)
	for t.used[i] && t.slots[i].address != address {
		i = (i + 1) & (len(t.slots) - 1)
	}
	return i
}

// at returns the sample in its place, or nil. It is valid until the table changes.
func (t *table) at(address uint64) *sample {
	if t.count > 0 {
		if i := t.find(address); t.used[i] {
			return &t.slots[i].sample
		}
	}
	return nil
}

// get returns the zero sample if there is none.
func (t *table) get(address uint64) sample {
	if s := t.at(address); s != nil {
		return *s
	}
	return sample{}
}

// insert reports false, and does nothing, if the address is taken.
func (t *table) insert(address uint64, s *sample) bool {
	at := t.claim(address)
	if at != nil {
		*at = *s
	}
	return at != nil
}

// claim returns the place for a new sample, which must be filled, or nil if the address is taken.
func (t *table) claim(address uint64) *sample {
	if t.full() {
		t.resize(max(2*len(t.slots), leastSlots))
	}
	i := t.find(address)
	if t.used[i] {
		return nil
	}
	t.used[i], t.slots[i].address = true, address
	t.count++
	return &t.slots[i].sample
}

// remove reports whether there is such a sample, and then moves it to s.
func (t *table) remove(address uint64, s *sample) bool {
	if t.count == 0 {
		return false
	}
	gap, mask := t.find(address), len(t.slots)-1
	if !t.used[gap] {
		return false
	}
	*s = t.slots[gap].sample
	// Later entries move back, unless that would put them before their home.
	for i := (gap + 1) & mask; t.used[i]; i = (i + 1) & mask {
		if (i-t.home(t.slots[i].address))&mask >= (i-gap)&mask {
			t.slots[gap], gap = t.slots[i], i
		}
	}
	t.used[gap], t.slots[gap].bucket = false, nil
	t.count--
	if len(t.slots) > shrinkAbove && 16*t.count < len(t.slots) {
		t.resize(len(t.slots) / 4)
	}
	return true
}

func (t *table) resize(slots int) {
	old, wasUsed := t.slots, t.used
	t.used = make([]bool, slots)
	t.slots, t.shift = make([]slot, slots), uint8(bits.LeadingZeros64(uint64(slots))+1)
	for i := range old {
		if wasUsed[i] {
			at := t.find(old[i].address)
			t.used[at], t.slots[at] = true, old[i]
		}
	}
}

// all yields the samples, which must not be added to or removed meanwhile.
func (t *table) all() iter.Seq2[uint64, sample] {
	return func(yield func(uint64, sample) bool) {
		for i := range t.slots {
			if at := &t.slots[i]; t.used[i] && !yield(at.address, at.sample) {
				return
			}
		}
	}
}
