package golang

import (
	"encoding/binary"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// maxImage bounds the static data that is read.
const maxImage = 512 << 20

// A Memory is the bytes of a linear memory. Reads beyond its end give zeros, as
// the linker leaves out data that is zero, and writes there are dropped.
type Memory []byte

func (m Memory) slice(address, size uint64) []byte {
	if address > uint64(len(m)) {
		return nil
	}
	return m[address:][:min(size, uint64(len(m))-address)]
}

func (m Memory) word(address uint64) uint64 {
	var b [8]byte
	copy(b[:], m.slice(address, 8))
	return binary.LittleEndian.Uint64(b[:])
}

func (m Memory) half(address uint64) uint64 { return uint64(uint32(m.word(address))) }

func (m Memory) setWord(address, value uint64) {
	if b := m.slice(address, 8); len(b) == 8 {
		binary.LittleEndian.PutUint64(b, value)
	}
}

// imageOf returns a module's memory as it is before the module runs.
func imageOf(m *wasmbin.Module) Memory {
	var size uint64
	for _, s := range m.Data {
		if end := uint64(s.Address) + uint64(len(s.Bytes)); s.Placed && end <= maxImage {
			size = max(size, end)
		}
	}
	image := make(Memory, size)
	for _, s := range m.Data {
		if s.Placed {
			copy(image.slice(uint64(s.Address), size), s.Bytes)
		}
	}
	return image
}

// elementsOf returns the wasm function behind each Go function, or nil if the
// table does not start where Go's linker starts it. Going by the table keeps
// working after wasm-opt has renumbered the functions.
func elementsOf(m *wasmbin.Module) []uint32 {
	if len(m.Elements) != 1 || !m.Elements[0].Placed || m.Elements[0].Index != firstFunction {
		return nil
	}
	return m.Elements[0].Funcs
}
