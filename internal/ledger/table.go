package ledger

import (
	"iter"
	"math/bits"
)

// A table holds live samples by address. Exact mode spends its time here, and
// against a map this saves a search for each block, and a cache miss for each free.
// It is open addressing with linear probing. The zero value is empty.
type table struct {
	slots []slot // a power of two, at most three quarters full
	count int
	shift uint8 // leaves as many bits of a hash as number a slot
}

// A slot is empty if its bucket is nil.
type slot struct {
	address uint64
	sample
}

// A table of more than shrinkAbove slots gives them back as it empties.
const leastSlots, shrinkAbove = 16, 1 << 16

func (t *table) home(address uint64) int {
	return int(address * 0x9e3779b97f4a7c15 >> (t.shift & 63))
}

// find returns the slot of an address, or the empty one where it would go.
func (t *table) find(address uint64) int {
	i := t.home(address)
	for t.slots[i].bucket != nil && t.slots[i].address != address {
		i = (i + 1) & (len(t.slots) - 1)
	}
	return i
}

// at returns the sample in its place, or nil. It is valid until the table changes.
func (t *table) at(address uint64) *sample {
	if t.count > 0 {
		if at := &t.slots[t.find(address)]; at.bucket != nil {
			return &at.sample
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
	if 4*t.count >= 3*len(t.slots) {
		t.resize(max(2*len(t.slots), leastSlots))
	}
	at := &t.slots[t.find(address)]
	if at.bucket != nil {
		return false
	}
	at.address, at.sample = address, *s
	t.count++
	return true
}

// remove reports whether there is such a sample, and then moves it to s.
func (t *table) remove(address uint64, s *sample) bool {
	if t.count == 0 {
		return false
	}
	gap, mask := t.find(address), len(t.slots)-1
	*s = t.slots[gap].sample
	if s.bucket == nil {
		return false
	}
	// Later entries move back, unless that would put them before their home.
	for i := (gap + 1) & mask; t.slots[i].bucket != nil; i = (i + 1) & mask {
		if (i-t.home(t.slots[i].address))&mask >= (i-gap)&mask {
			t.slots[gap], gap = t.slots[i], i
		}
	}
	t.slots[gap].bucket = nil
	t.count--
	if len(t.slots) > shrinkAbove && 16*t.count < len(t.slots) {
		t.resize(len(t.slots) / 4)
	}
	return true
}

func (t *table) resize(slots int) {
	old := t.slots
	t.slots, t.shift = make([]slot, slots), uint8(bits.LeadingZeros64(uint64(slots))+1)
	for i := range old {
		if old[i].bucket != nil {
			t.slots[t.find(old[i].address)] = old[i]
		}
	}
}

// all yields the samples, which must not be added to or removed meanwhile.
func (t *table) all() iter.Seq2[uint64, sample] {
	return func(yield func(uint64, sample) bool) {
		for i := range t.slots {
			if at := &t.slots[i]; at.bucket != nil && !yield(at.address, at.sample) {
				return
			}
		}
	}
}
