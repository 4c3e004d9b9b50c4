package tinygo

import (
	"encoding/binary"
	"errors"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

const (
	blockSize = 16
	// BytesPerState is how much of the heap one byte of the bitmap accounts for, itself included.
	BytesPerState = 4*blockSize + 1
)

// An object is one head block and any number of tail blocks.
const free, head, tail = 0, 1, 2

// A Layout says where the bitmap is, and how it is coded.
type Layout struct {
	// MetadataAt and BlocksAt are the addresses of the variables that hold the address
	// of the bitmap and the number of blocks.
	MetadataAt, BlocksAt uint32
	// Nibbles says that a block's two bits are four apart, not side by side.
	Nibbles bool
	// HeadLast says that an object's head comes after its tails.
	HeadLast bool
}

// ErrMismatch means that the memory is not laid out as expected.
var ErrMismatch = errors.New("TinyGo's heap is not laid out as expected")

type bitmap struct {
	Layout
	bits          []byte
	start, blocks int64
}

// state is free for a block outside the heap.
func (b *bitmap) state(block int64) byte {
	if block < 0 || block >= b.blocks {
		return free
	}
	bits := b.bits[block/4]
	if b.Nibbles {
		return bits>>(block%4)&1 | bits>>(block%4+4)&1<<1
	}
	return bits >> (block % 4 * 2) & 3
}

func (b *bitmap) block(address uint64) int64 { return (int64(address) - b.start) >> 4 }

// Survivors returns a test for the objects that came through a collection. At most
// one object may have been allocated since, at the address fresh, which is otherwise
// 0. The test is valid until the guest runs again.
func (l Layout) Survivors(memory []byte, fresh uint64) (survived func(address uint64) bool, err error) {
	if int64(max(l.MetadataAt, l.BlocksAt))+4 > int64(len(memory)) {
		return nil, ErrMismatch
	}
	metadata := int64(binary.LittleEndian.Uint32(memory[l.MetadataAt:]))
	b := &bitmap{Layout: l, blocks: int64(binary.LittleEndian.Uint32(memory[l.BlocksAt:]))}
	b.start = (metadata/blockSize - b.blocks) * blockSize
	// The bitmap takes a fixed share of the heap, and ends at the end of a page.
	end := (metadata + b.blocks/4 + wasmbin.PageSize - 1) / wasmbin.PageSize * wasmbin.PageSize
	if share := (end - b.start) / BytesPerState; b.start < 0 || end > int64(len(memory)) || end-metadata < share || end-metadata > share+1 || 4*(end-metadata) < b.blocks {
		return nil, ErrMismatch
	}
	b.bits = memory[metadata:end]
	first, last := b.block(fresh), b.block(fresh)
	if first >= 0 { // an object of no size lies in static data
		if first, last = b.extent(first); first > last {
			return nil, ErrMismatch
		}
	}
	return func(address uint64) bool {
		block := b.block(address)
		return b.state(block) != free && (block < first || block > last)
	}, nil
}

// extent returns the first and last block of the object that a block is in. They are
// out of order if there is no such object.
func (b *bitmap) extent(block int64) (first, last int64) {
	toHead := int64(-1)
	if b.HeadLast {
		toHead = 1
	}
	for b.state(block) == tail {
		block += toHead
	}
	if b.state(block) != head {
		return 1, 0
	}
	far := block
	for b.state(far-toHead) == tail {
		far -= toHead
	}
	return min(block, far), max(block, far)
}
