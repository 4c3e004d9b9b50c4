package allocator

import (
	"bytes"
	"slices"
	"strings"
)

// collector names the garbage-collected runtime that a module is built on, or "".
// A malloc in such a module is not what its objects come from.
func (s *search) collector() string {
	named := func(prefix string) bool {
		return slices.ContainsFunc(s.names, func(name string) bool { return strings.HasPrefix(name, prefix) })
	}
	switch {
	case s.m.Custom("go:buildid") != nil || named("runtime.mallocgc"):
		return "Go"
	case named("runtime.alloc") || named("tinygo_") || bytes.Contains(s.m.Custom("producers"), []byte("TinyGo")) ||
		(named("malloc") || named("go_scheduler")) && s.hasText("panic: runtime error: "):
		return "TinyGo"
	case named("~lib/rt/") || named("__new") && named("__pin"):
		return "AssemblyScript"
	}
	return ""
}
