package allocator

import (
	"bytes"
	"slices"
)

// collector names the garbage-collected runtime that a module is built on, or "".
// A malloc in such a module is not what its objects come from.
func (s *search) collector() string {
	named := func(name string) bool { return slices.Contains(s.names, name) }
	switch {
	case s.m.Custom("go:buildid") != nil || named("runtime.mallocgc"):
		return "Go"
	case named("runtime.alloc") || named("go_scheduler") || bytes.Contains(s.m.Custom("producers"), []byte("TinyGo")) ||
		named("malloc") && !named("dlmalloc") && s.hasText("panic: runtime error: "):
		return "TinyGo"
	case named("~lib/rt/itcms/__new") || named("~lib/rt/tcms/__new") || named("~lib/rt/stub/__new") || named("__new") && named("__pin"):
		return "AssemblyScript"
	}
	return ""
}
