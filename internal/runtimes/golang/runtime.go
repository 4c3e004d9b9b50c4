// Package golang profiles a guest written in Go, through its runtime.
//
// Go counts down the bytes it allocates, for its own heap profile. The host sets
// that countdown, so the fast path gains no work. A block that the host samples is
// given the record by which the sweeper reports a death, and its stack is unwound
// from linear memory. The guest's own profile goes on as before, at its own rate.
//
// Functions are found by name in the runtime's own table, so stripping changes
// nothing. The package knows no wasm engine.
package golang

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/heapsample/heapsample/internal/wasmbin"
	"github.com/heapsample/heapsample/tree"
)

// The minor versions of Go that are understood.
const oldest, newest = 24, 27

// A Runtime is what is known of the Go runtime in a module.
type Runtime struct {
	// Version is as in "go1.26.1".
	Version string
	Probes  []Probe
	// SP and G are the globals that hold the stack pointer and the goroutine.
	SP, G uint32
	// Return is the place in the wasm table of a function that only returns.
	Return uint32

	*table
	wrapper byte // the kind of function that stacks leave out
	layout
	// The PCs of functions.
	goexit, main, systemstack, morestack, mcall     uint64
	setBucket, gcStart, sweepOne, enableUser, yield uint64
	// landing is a return address whose frame holds no pointer and can pass the
	// arguments of any call that the host makes.
	landing uint64
}

// Find returns nil if the module is not written in Go, and an error that names the
// version if its runtime is not understood.
func Find(m *wasmbin.Module) (*Runtime, error) {
	s := search{m: m, elements: elementsOf(m), pcs: map[string]uint64{}}
	signed := m.Custom("go:buildid") != nil || m.Custom("go.buildid") != nil || bytes.Contains(m.Custom("producers"), []byte("Go cmd/compile"))
	if !signed && s.elements == nil {
		return nil, nil
	}
	if s.table, s.err = findTable(imageOf(m), len(s.elements)); s.err == nil {
		s.index()
	} else if !signed {
		return nil, nil
	}
	version, minor := s.version()
	switch {
	case version == "":
		return nil, fmt.Errorf("it is built with a version of Go that cannot be told; build it with Go 1.%d to 1.%d", oldest, newest)
	case minor < oldest || minor > newest:
		return nil, fmt.Errorf("it is built with %s, whose runtime is not understood; build it with Go 1.%d to 1.%d", version, oldest, newest)
	case slices.ContainsFunc(m.Imports, func(i wasmbin.Import) bool { return i.Module == "gojs" }):
		return nil, fmt.Errorf("it is built with %s for GOOS=js; build it with GOOS=wasip1", version)
	case strings.Contains(version, "arenas") || strings.Contains(version, "runtimefreegc"):
		return nil, fmt.Errorf("it is built with %s, which frees blocks unseen; build it without that GOEXPERIMENT", version)
	}
	var r *Runtime
	if s.err == nil {
		r = s.runtime(version)
	}
	if s.err != nil {
		return nil, fmt.Errorf("it is built with %s, but %w; profile the module as go build wrote it", version, s.err)
	}
	return r, nil
}

var versionPattern = regexp.MustCompile(`go1\.(\d{1,3})[ -~]*`)

// version reads the producers section or, failing that, runtime.buildVersion, which
// schedinit looks at.
func (s *search) version() (version string, minor int) {
	match := versionPattern.FindSubmatch(s.m.Custom("producers"))
	if match == nil && s.err == nil {
		for _, in := range s.code("runtime.schedinit") {
			text := s.image.slice(s.image.word(uint64(in.A)), min(s.image.word(uint64(in.A)+8), 100))
			if match == nil && isConstant(in) && bytes.HasPrefix(text, []byte("go1.")) {
				match = versionPattern.FindSubmatch(text)
			}
		}
	}
	if match == nil {
		return "", 0
	}
	minor, _ = strconv.Atoi(string(match[1])) // the pattern allows only digits
	return string(match[0]), minor
}

// StaticSize is where the module's data ends and its heap begins.
func (r *Runtime) StaticSize() int64 { return int64(uint32(r.end)) }

// Frames names an entry of a stack, outermost frame first. Like Go's own stacks it
// leaves out wrappers, so it may give nothing.
func (r *Runtime) Frames(pc uint64, byLine bool) []tree.Frame { return r.frames(pc, byLine, r.wrapper) }
