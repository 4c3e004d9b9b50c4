package allocator

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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

// families are tried in order, and the first to claim a function keeps it. Code is
// better evidence than a name, so the rules that read it come first.
var families = []func(*search){
	findDlmalloc,
	findEmmalloc,
	(*search).findWrappers,
	findMimalloc,
	findLibc,
	findCxx,
	findRust,
	findZig,
}

// Find plans the probes for a module. names holds the raw name of each function,
// or "". The error is about opts: for a module with no allocator, see Missing.
func Find(m *wasmbin.Module, names []string, opts Options) (Plan, error) {
	survey, err := NewSurvey(m, names, opts)
	if err != nil {
		return Plan{}, err
	}
	return survey.Plan()
}

// Plan tries the families, and ends the search.
func (v *Survey) Plan() (Plan, error) {
	s, chosen, opts := v.s, v.chosen, v.options
	for _, family := range families {
		family(s)
	}
	s.settleNamed()
	tracing := opts.Tracing || !s.anyHook(allocates) && !slices.ContainsFunc(chosen, allocates)
	if tracing = tracing && s.useTracing(); opts.Tracing && !tracing {
		return Plan{}, errors.New("--tracing: the module does not import emscripten_trace_record_allocation; link it with emcc --tracing, or leave the flag out")
	}
	for _, h := range chosen {
		s.hooks[h.Func] = h
	}
	if !tracing {
		s.warnInlinedRealloc()
		s.checkNamed()
		s.warnOtherAllocator()
	}
	s.warnNoFree()
	return s.plan(), nil
}

func (s *search) plan() (p Plan) {
	p.Memory = s.findMemory()
	if s.anyHook(allocates) {
		p.Warnings = s.warnings
		for _, h := range s.matches() {
			p.Hooks = append(p.Hooks, h.Hook)
		}
	} else {
		// A free without its malloc is of no use.
		for _, h := range s.matches() {
			s.doubt(h.Func, h.Role, h.Evidence+", but nothing was found that allocates")
		}
		p.cause, p.remedy = "no known malloc, by name or by code", "build without wasm-opt and LTO, or"
		if !slices.Contains(s.hasName, true) {
			p.cause, p.remedy = "no names, no known malloc", "build with names, or"
		}
	}
	for _, f := range slices.Sorted(maps.Keys(s.doubtful)) {
		if s.hooks[f] == nil {
			p.Doubtful = append(p.Doubtful, s.doubtful[f])
		}
	}
	return p
}

// Missing returns an error that gives the cause and the remedy, unless some hook
// allocates.
func (p Plan) Missing() error {
	if slices.ContainsFunc(p.Hooks, func(h Hook) bool { return h.Role.Allocates() }) {
		return nil
	}
	causes := []string{cmp.Or(p.cause, "no known malloc")}
	for _, h := range p.Doubtful {
		if h.Role.Allocates() && len(causes) < 3 {
			causes = append(causes, fmt.Sprintf("#%d may be %s, but: %s", h.Func, h.Role, h.Evidence))
		}
	}
	return fmt.Errorf("no allocator found (%s); %s pass --hook malloc=#INDEX", strings.Join(causes, "; "), cmp.Or(p.remedy, "build with names, or"))
}
