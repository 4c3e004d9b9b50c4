package allocator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// Options are the user's say in what is probed.
type Options struct {
	// Hooks name the program's own allocators, each as ROLE=FUNC[:KEY=N,...].
	Hooks []string
	// Tracing asks for Emscripten's tracing imports in place of the allocator.
	Tracing bool
}

// families are tried in order, and the first to claim a function keeps it.
var families = []func(*search){
	findLibc,
}

// Find plans the probes for a module. names holds the raw name of each function,
// or "". The error is about opts: for a module with no allocator, see Missing.
func Find(m *wasmbin.Module, names []string, opts Options) (Plan, error) {
	s := newSearch(m, names)
	for _, family := range families {
		family(s)
	}
	s.markForwarders()
	for _, spec := range opts.Hooks {
		h, err := s.userHook(spec)
		if err != nil {
			return Plan{}, fmt.Errorf("--hook %s: %w", spec, err)
		}
		s.hooks[h.Func] = &h
	}
	for _, h := range s.hooks {
		s.plan.Hooks = append(s.plan.Hooks, *h)
	}
	slices.SortFunc(s.plan.Hooks, func(a, b Hook) int { return cmp.Compare(a.Func, b.Func) })
	return s.plan, nil
}

// Missing returns an error that gives the cause and the remedy, unless some hook
// allocates.
func (p Plan) Missing() error {
	if slices.ContainsFunc(p.Hooks, func(h Hook) bool { return h.Role.Allocates() }) {
		return nil
	}
	return errors.New("no allocator found (no known malloc); build with names, or pass --hook malloc=#INDEX")
}

type search struct {
	m     *wasmbin.Module
	names []string
	hooks map[uint32]*Hook
	plan  Plan
}

func newSearch(m *wasmbin.Module, names []string) *search {
	s := &search{m: m, names: make([]string, len(m.Funcs)), hooks: map[uint32]*Hook{}}
	copy(s.names, names)
	for _, e := range m.Exports {
		if e.Kind == wasmbin.KindFunc && s.names[e.Index] == "" {
			s.names[e.Index] = e.Name
		}
	}
	return s
}

func findLibc(s *search) {
	for i, name := range s.names {
		f := uint32(i)
		var h Hook
		params, results := 1, 1
		switch strings.TrimPrefix(name, "dl") {
		case "malloc", "_Znwm", "_Znam", "operator new(unsigned long)", "operator new[](unsigned long)":
			h = Hook{Role: Malloc, Size: Arg(0)}
		case "free", "_ZdlPv", "_ZdaPv", "operator delete(void*)", "operator delete[](void*)":
			h, results = Hook{Role: Free, Ptr: Arg(0)}, 0
		case "calloc":
			h, params = Hook{Role: Calloc, Count: Arg(0), Size: Arg(1)}, 2
		case "realloc":
			h, params = Hook{Role: Realloc, Ptr: Arg(0), Size: Arg(1)}, 2
		case "internal_memalign", "memalign", "aligned_alloc":
			h, params = Hook{Role: Memalign, Size: Arg(1)}, 2
		case "posix_memalign":
			h, params = Hook{Role: Memalign, Size: Arg(2), Result: Stored, Address: Arg(0)}, 3
		default:
			continue
		}
		if s.m.Signature(f).IsI32(params, results) {
			h.Func, h.Name, h.Evidence = f, name, "name"
			s.hooks[f] = &h
		}
	}
}

// markForwarders spares the probe of a function that only passes its parameters
// to another hook.
func (s *search) markForwarders() {
	for f, h := range s.hooks {
		r, n := s.m.Instrs(f), int64(0)
		for r.Next() && r.Op == wasmbin.LocalGet && r.A == n {
			n++
		}
		callee := s.hooks[uint32(r.A)]
		h.Forwards = r.Op == wasmbin.Call && callee != nil && callee != h && callee.Role == h.Role &&
			r.Next() && r.Op == wasmbin.End
	}
}
