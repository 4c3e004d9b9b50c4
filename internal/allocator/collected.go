package allocator

import (
	"errors"
	"fmt"

	"github.com/heapsample/heapsample/internal/runtimes/golang"
)

// A Runtime is what a language that manages its own memory adds to a Plan. At most
// one of Go, AssemblyScript and TinyGo is set, and none unless deaths can be seen.
type Runtime struct {
	Go             *golang.Runtime
	AssemblyScript *ScriptCollector
	TinyGo         *TinyCollector
	// Unseen says why the deaths of blocks cannot be seen, if they cannot.
	Unseen string
	// Note goes into every profile. Unlike a warning, it finds no fault with the figures.
	Note string
	// Probes lists, for people, what is probed beside the hooks.
	Probes []Hook
}

// Collected reports whether blocks die in collections.
func (r Runtime) Collected() bool { return r.Go != nil || r.AssemblyScript != nil || r.TinyGo != nil }

const noCollector = "the program is built with no garbage collector, so what it no longer uses stays live"

// findRuntime reports whether the module is in such a language. Its objects do not
// come from a malloc, so the other families are not tried.
func (s *search) findRuntime() bool {
	return s.findGo() || s.findTinyGo() || s.findAssemblyScript()
}

// runtimePlan adds the user's hooks to those of a runtime.
func (s *search) runtimePlan(chosen []*match, opts Options) (Plan, error) {
	switch {
	case opts.Tracing:
		return Plan{}, errors.New("--tracing: the module is not built with Emscripten; leave the flag out")
	case len(chosen) > 0 && s.runtime.Go != nil:
		return Plan{}, errors.New("--hook: Go functions do not pass their arguments as wasm parameters; leave the flag out")
	}
	for _, h := range chosen {
		s.hooks[h.Func] = h
	}
	if s.refusal != nil && len(chosen) > 0 {
		s.runtime.Unseen = "the module has a garbage collector, which is not followed"
	}
	p := s.plan()
	p.Runtime, p.refusal = s.runtime, s.refusal
	return p, nil
}

func (s *search) findGo() bool {
	r, err := golang.Find(s.m)
	if err != nil {
		s.refusal = err
	} else if s.runtime.Go = r; r != nil {
		for _, p := range r.Probes {
			s.runtime.Probes = append(s.runtime.Probes, Hook{Role: Role(p.Role), Func: p.Func, Name: p.Name, Evidence: r.Version + ": " + p.Purpose})
		}
	}
	return r != nil || err != nil
}

func (s *search) refuse(format string, args ...any) { s.refusal = fmt.Errorf(format, args...) }

func (s *search) addCollectorProbe(f uint32, purpose string) {
	s.runtime.Probes = append(s.runtime.Probes, Hook{Role: "collect", Func: f, Name: s.names[f], Evidence: purpose})
}

// named returns the first function that has one of the names.
func (s *search) named(names ...string) (f uint32, ok bool) {
	for f, name := range s.names {
		for _, wanted := range names {
			if name == wanted && s.m.Funcs[f].Body != nil {
				return uint32(f), true
			}
		}
	}
	return 0, false
}

// reaches reports whether f, or a function that it calls within so many steps, passes a test.
func (s *search) reaches(f uint32, steps int, test func(uint32) bool) bool {
	if test(f) {
		return true
	}
	for callee := range s.outline(f).callees {
		if steps > 0 && s.reaches(callee, steps-1, test) {
			return true
		}
	}
	return false
}
