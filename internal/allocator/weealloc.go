package allocator

import "github.com/heapsample/heapsample/internal/wasmbin"

// wee_alloc is a small global allocator for Rust, found through the names or exports
// above it. It refills its lists through a table, so no direct call shows that those
// functions are its own, and they would pass for a second allocator.
const (
	weePageAndHeader = 65535 + 8 // rounds a large refill up to pages
	weeLeastWords    = 2048      // of a refill for a size class
	maxWeeRefill     = 400       // bytes
)

func (s *search) findWeeAllocParts() {
	isRefill := func(f uint32, number int32) bool {
		return s.fits(f, 0, 0, maxWeeRefill) && len(s.m.Signature(f).Params) == 4 && s.mentions(f, number) && s.outline(f).numbers[number]
	}
	for _, large := range s.mayGrow {
		if !isRefill(large, weePageAndHeader) || !s.grows(large) {
			continue
		}
		s.parts[large] = true
		// A size class takes the square of its size from the large list.
		for _, f := range s.filter(func(f uint32) bool { return isRefill(f, weeLeastWords) && s.outline(f).ops[wasmbin.I32Mul] }) {
			s.parts[f] = true
		}
		return
	}
}
