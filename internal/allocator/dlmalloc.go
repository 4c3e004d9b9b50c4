package allocator

import (
	"slices"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// Doug Lea's malloc serves wasi-libc and Emscripten, and a port of it serves Rust.
// A block starts 8 bytes into its chunk, and the chunk's size is the word before
// the block.
const (
	dlmalloc    = "dlmalloc"
	chunkToMem  = 8
	sizeWord    = -4
	forwardLink = 8 // in a free chunk
	minRequest  = 11
	smallBinEnd = 256
)

// maxSmallRequest is the limit with an alignment of 16 or of 8, as < or <= has it.
var maxSmallRequest = []int32{236, 237, 244, 245}

// maxCopies bounds the work on a module that is full of look-alikes.
const maxCopies = 8

func findDlmalloc(s *search) {
	found := 0
	for _, f := range s.filter(func(f uint32) bool { return len(s.m.Funcs[f].Body) >= 500 && s.mentions(f, maxSmallRequest...) }) {
		likely, sure := s.holdsDlmalloc(f)
		if !likely || found == maxCopies {
			continue
		}
		if size := s.dlmallocSize(f); size != 0 {
			s.addByCode(f, Hook{Role: Malloc, Size: size}, dlmalloc, "malloc")
			s.findDlmallocParts(f)
			found++
		} else if sure {
			s.doubt(f, Malloc, "dlmalloc's malloc is inlined into it")
			s.warn("dlmalloc's malloc is inlined into #%d, so what that function allocates is not counted; %s", f, keepApart)
			found++
		}
	}
}

// holdsDlmalloc reports whether a function has malloc's code in it: the limit of
// the small bins, and the rotated mask that clears a bin. A large function may have
// those by chance, so to be sure it wants the limit compared, and the walk down a
// tree bin, where the top bit of the size picks a child.
func (s *search) holdsDlmalloc(f uint32) (likely, sure bool) {
	var small, mask, rotates, compares, walks bool
	var last [3]int32 // the constants of the last three instructions, or 0
	for r := s.m.Instrs(f); r.Next(); {
		var n int32
		switch {
		case r.Op == wasmbin.I32Const:
			n = int32(r.A)
			small, mask = small || slices.Contains(maxSmallRequest, n), mask || n == -2
		case r.Op >= wasmbin.I32LtU && r.Op <= wasmbin.I32GeU:
			compares = compares || slices.Contains(maxSmallRequest, last[2])
		case r.Op == wasmbin.I32Rotl:
			rotates = true
		case r.Op == wasmbin.I32And:
			walks = walks || last == [3]int32{29, 0, 4}
		}
		last = [3]int32{last[1], last[2], n}
	}
	likely = small && mask && rotates
	return likely, likely && compares && walks
}

// dlmallocSize returns the size parameter, if f is malloc and no more: it tests the
// request against the small bins, and returns a step from a chunk to its block.
func (s *search) dlmallocSize(f uint32) Param {
	if !s.fits(f, 1, 0, maxTraced) {
		return 0
	}
	fl := s.flow(f)
	size := fl.compared(maxSmallRequest[0], maxSmallRequest[3])
	if size != fl.compared(minRequest-1, minRequest) || !fl.returns.has(opaque, chunkToMem) {
		return 0
	}
	return size
}

func (s *search) findDlmallocParts(malloc uint32) {
	state := s.outline(malloc)
	var disposers []uint32
	for _, f := range s.filter(func(f uint32) bool {
		return s.fits(f, 0, 200, maxPart) && s.mentions(f, smallBinEnd-1, smallBinEnd) && s.outline(f).shares(state)
	}) {
		// Both free and dispose_chunk read a chunk's size, then its neighbour's.
		fl := s.flow(f)
		for p := Arg(0); p <= Arg(len(s.m.Signature(f).Params)-1); p++ {
			if s.freesBlock(f, p) {
				s.addByCode(f, Hook{Role: Free, Ptr: p}, dlmalloc, "free")
			}
		}
		chunk := Arg(len(s.m.Signature(f).Params) - 2) // then comes its size
		if fl.reads(chunk, chunkToMem+sizeWord) && fl.reads(chunk, 0) && !fl.reads(chunk, forwardLink) &&
			s.hooks[f] == nil && !s.outline(f).callees[malloc] && len(disposers) < maxCopies {
			disposers = append(disposers, f)
		}
	}
	for _, dispose := range disposers {
		s.parts[dispose] = true
		s.findChunkSplitters(malloc, dispose)
	}
}

// findChunkSplitters looks at the callers of dispose_chunk, which gives back a
// part of a chunk. They are realloc and memalign, or hold copies of them.
func (s *search) findChunkSplitters(malloc, dispose uint32) {
	var users, aligners []uint32
	for _, f := range s.callers(dispose) {
		if s.outline(f).callees[malloc] || !s.fits(f, 1, 0, maxPart) {
			users = append(users, f)
		} else { // try_realloc_chunk
			s.parts[f] = true
			users = append(users, s.callers(f)...)
		}
	}
	// memalign comes first, as Rust's realloc calls it.
	slices.Sort(users)
	users = slices.DeleteFunc(slices.Compact(users), func(f uint32) bool { return s.addDlmemalign(f, malloc) })
	for _, f := range users {
		if s.hooks[f] != nil || s.addRealloc(f, dlmalloc) {
			continue
		}
		leaders, others := s.disposals(f, dispose)
		if leaders > 0 || !s.flow(f).whole {
			aligners = append(aligners, f)
		}
		if leaders == 0 || others > leaders { // memalign gives back a leader and a trailer
			s.resizers = append(s.resizers, f)
		}
	}
	if len(aligners) > 0 {
		// The block that malloc gave is never freed by that address. Letting it die
		// with the leader turns a leak without bound into a shortfall.
		chunk := Arg(len(s.m.Signature(dispose).Params) - 2)
		s.addByCode(dispose, Hook{Role: Free, Ptr: chunk, PtrOffset: chunkToMem}, dlmalloc, "dispose_chunk")
		s.warn("memalign is inlined into %s, so most aligned blocks from there are missing from live figures, and totals include their padding; %s",
			list(aligners), keepApart)
	}
}

// disposals counts a function's calls that give back the front of a chunk fresh
// from malloc, and its other calls of the allocator's helpers.
func (s *search) disposals(f, dispose uint32) (leaders, others int) {
	for _, c := range s.flow(f).calls {
		switch {
		case c.indirect || !s.parts[c.callee]:
		case c.callee == dispose && slices.ContainsFunc(c.args, func(v value) bool { return v.has(result, -chunkToMem) }):
			leaders++
		default:
			others++
		}
	}
	return leaders, others
}

// addDlmemalign recognises a function that asks malloc for more than its size,
// and delivers an address inside what it got.
func (s *search) addDlmemalign(f, malloc uint32) bool {
	silent := s.fits(f, 0, 100, maxPart) // posix_memalign, with its status optimised away
	if !silent && !s.fits(f, 1, 100, maxPart) {
		return false
	}
	fl := s.flow(f)
	h, padded := Hook{Role: Memalign, Size: fl.compared(minRequest-1, minRequest)}, 0
	for _, c := range fl.calls {
		switch size := s.request(c); {
		case s.target(c).Role == Free:
			return false
		case !s.target(c).Role.Allocates():
		case c.callee == malloc && size.param(0) == 0:
			padded++
		case size.param(0) != h.Size:
			return false
		}
	}
	delivers := func(v value) bool { return v.has(opaque, chunkToMem) }
	if !delivers(fl.returns) {
		for _, st := range fl.stores {
			if p := st.address.param(0); p != 0 && delivers(st.value) {
				h.Result, h.Address = Stored, p
			}
		}
		status := fl.returns.has(constant, 0) && fl.returns.all(func(t term) bool { return t.source == constant })
		if h.Result != Stored || !status && !silent {
			return false
		}
	}
	if padded != 1 || s.allocatesAside(f) {
		return false
	}
	if silent {
		return s.addAlignedNew(f, h)
	}
	if h.Size == 0 {
		s.warn("memalign (#%d) has lost its size parameter, so aligned blocks are counted with their padding", f)
	}
	s.addByCode(f, h, dlmalloc, "memalign")
	return true
}

// addAlignedNew hooks the callers of a posix_memalign that has no result to probe,
// if all they do is to return the block, as the aligned operator new does.
func (s *search) addAlignedNew(memalign uint32, inner Hook) bool {
	callers := s.callers(memalign)
	sizes := make([]Param, len(callers))
	for i, f := range callers {
		if !s.fits(f, 1, 0, 300) || len(s.flow(f).stores) > 2 || !s.flow(f).returns.all(func(t term) bool { return t == term{} }) {
			return false
		}
		for _, c := range s.flow(f).calls {
			if !c.indirect && c.callee == memalign {
				sizes[i] = c.arg(inner.Size).param(0)
			}
		}
	}
	if len(callers) == 0 || slices.Contains(sizes, 0) {
		return false
	}
	for i, f := range callers {
		s.addByCode(f, Hook{Role: Memalign, Size: sizes[i]}, dlmalloc, "memalign, which it wraps")
	}
	s.parts[memalign] = true
	return true
}
