package allocator

import "strings"

// Every Rust allocation goes through __rust_alloc and its kin, whatever the global
// allocator is, unless an optimiser has inlined them. They call __rdl_* for the
// default allocator, and in older versions __rg_* for the program's own.
var rustNames = map[string]known{
	"alloc":        {Hook: Hook{Role: Malloc, Size: Arg(0)}, params: 2, least: 1},
	"alloc_zeroed": {Hook: Hook{Role: Calloc, Size: Arg(0)}, params: 2, least: 1},
	"realloc":      {Hook: Hook{Role: Realloc, Ptr: Arg(0), Size: Arg(3)}, params: 4, least: 2},
	"dealloc":      {Hook: Hook{Role: Free, Ptr: Arg(0)}, params: 3, least: 1},
}

// wasm-bindgen's exports outlast stripping, and lead to the same functions.
// Before version 0.2.87 they took no alignment.
var bindgenNames = map[string]known{
	"__wbindgen_malloc":  {Hook: Hook{Role: Malloc, Size: Arg(0)}, params: 2, least: 1, door: true},
	"__wbindgen_realloc": {Hook: Hook{Role: Realloc, Ptr: Arg(0), Size: Arg(2)}, params: 4, least: 3, door: true},
	"__wbindgen_free":    {Hook: Hook{Role: Free, Ptr: Arg(0)}, params: 3, least: 2, door: true},
}

const rust = "Rust"

func findRust(s *search) {
	s.addNamed(rust, rustNames, func(name string) string {
		// Newer versions mangle them as items of a crate "__rustc".
		if i := strings.LastIndex(name, "__r"); i > 0 && strings.Contains(name[:i], "__rustc") {
			name = name[i:]
		}
		for _, prefix := range []string{"__rust_", "__rdl_", "__rg_"} {
			if rest, ok := strings.CutPrefix(name, prefix); ok {
				return rest
			}
		}
		return ""
	})
	if !s.anyHook(allocates) {
		s.addNamed(rust, bindgenNames, func(name string) string { return name })
	}
}

// doubtGlobalAllocs reports the methods of a global allocator that no known
// function leads to. The order of their parameters varies with the compiler.
func (s *search) doubtGlobalAllocs() {
	for f, name := range s.names {
		_, method, ok := strings.Cut(name, "GlobalAlloc")
		if !ok || s.hooks[uint32(f)] != nil {
			continue
		}
		method = strings.TrimLeft(strings.TrimPrefix(method, "$GT$"), ">:0123456789")
		for _, kind := range []string{"alloc_zeroed", "alloc", "realloc", "dealloc"} {
			if strings.HasPrefix(method, kind) {
				s.doubt(uint32(f), rustNames[kind].Role, "a method of GlobalAlloc, whose parameters have no fixed order")
				break
			}
		}
	}
}
