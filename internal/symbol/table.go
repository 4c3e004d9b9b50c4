// Package symbol turns function indices and code offsets into names and source
// locations.
package symbol

import (
	"errors"
	"fmt"

	"github.com/heapsample/heapsample/internal/wasmbin"
	"github.com/heapsample/heapsample/tree"
)

// A Table holds what is known of one module's functions. It is safe for
// concurrent use.
type Table struct {
	module *wasmbin.Module
}

// New returns the table of a module.
func New(m *wasmbin.Module, extra ...[]byte) (*Table, error) {
	if len(extra) > 0 {
		return nil, errors.New("separate symbol files are not read; keep the names in the module")
	}
	return &Table{module: m}, nil
}

// Names returns the raw name of every function, or "" where it has none.
func (t *Table) Names() []string {
	names := make([]string, len(t.module.Funcs))
	for i, f := range t.module.Funcs {
		names[i] = f.Name
	}
	return names
}

// HasLines reports whether code offsets may be worth collecting.
func (t *Table) HasLines() bool { return t.module.Custom(".debug_info") != nil }

// Frames returns the frames at a call instruction, outermost first.
func (t *Table) Frames(function, _ uint32, _ bool) []tree.Frame {
	if int64(function) < int64(len(t.module.Funcs)) && t.module.Funcs[function].Name != "" {
		return []tree.Frame{{Name: Demangle(t.module.Funcs[function].Name)}}
	}
	return []tree.Frame{{Name: fmt.Sprintf("wasm-function[%d]", function)}}
}

// Warnings says which symbols could not be used.
func (t *Table) Warnings() []string { return nil }
