package allocator

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
)

// This file warns of the copies of dlmalloc and emmalloc that are no hooks.

// warnInlinedRealloc warns of the copies of realloc that no name has made hooks.
func (s *search) warnInlinedRealloc() {
	s.suspect(s.outsiders(slices.Clone(s.resizers)),
		"realloc is inlined into %s, so a block that is resized there without moving keeps its old size in the figures; %s", keepApart)
}

// warnInlinedMalloc warns of the copies of malloc that no name has made hooks.
func (s *search) warnInlinedMalloc() {
	s.suspect(s.outsiders(slices.Clone(s.holders)),
		"malloc is inlined into %s, so blocks that are allocated there are not counted; %s", keepApart)
	s.suspect(s.outsiders(s.strayWriters()),
		"a part of dlmalloc is inlined into %s, so blocks that are allocated there are not counted, and any freed there stay live; %s", keepApart)
}

// strayWriters finds the functions that write dlmalloc's variables, and that no rule has
// explained. A copy of malloc for a constant size is one: it lacks the tests by which
// malloc is recognised.
func (s *search) strayWriters() (found []uint32) {
	for _, h := range s.matches() {
		if h.family != dlmalloc || h.Role != Malloc || h.Forwards {
			continue
		}
		variables := busiestVariables(s.flowWithSelf(h))
		isOwn := func(address int32) bool { return slices.Contains(variables, address) }
		found = append(found, s.filter(func(f uint32) bool {
			return s.mayMention(f, variables) && s.refersTo(f, isOwn) &&
				(!s.flow(f).whole || slices.ContainsFunc(staticStores(s.flow(f)), isOwn))
		})...)
	}
	// The other parts write them too. Those that are no hooks have warnings of their own.
	own := s.below(s.matches())
	return slices.DeleteFunc(found, func(f uint32) bool {
		return own[f] || strings.HasSuffix(s.names[f], "malloc_trim") || slices.Contains(s.resizers, f) ||
			slices.ContainsFunc(s.suspects, func(other Suspect) bool { return other.Func == f })
	})
}

// busiestVariables returns the few variables that a function writes in the most places.
func busiestVariables(fl *flow) []int32 {
	const most = 3
	writes := map[int32]int{}
	for _, st := range fl.stores {
		if targets := staticTargets(st); len(targets) == 1 && st.address.stride == 0 {
			writes[targets[0]]++
		}
	}
	variables := slices.SortedFunc(maps.Keys(writes), func(a, b int32) int { return cmp.Or(writes[b]-writes[a], cmp.Compare(a, b)) })
	return variables[:min(len(variables), most)]
}

// mayMention reports whether the bytes of f may hold one of the addresses. Linkers may
// pad a number, so its last byte varies.
func (s *search) mayMention(f uint32, addresses []int32) bool {
	return slices.ContainsFunc(addresses, func(address int32) bool {
		var room [binary.MaxVarintLen32]byte
		encoded := binary.AppendUvarint(room[:0], uint64(address))
		return bytes.Contains(s.m.Funcs[f].Body, encoded[:len(encoded)-1])
	})
}
