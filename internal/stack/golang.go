package stack

import (
	"runtime"

	"github.com/heapsample/heapsample/tree"
)

// Callers returns the return addresses of the calling goroutine, innermost first,
// in the room given if that is enough. Each inlined call has an entry of its own.
func Callers(room []uintptr) []uintptr {
	room = room[:cap(room)]
	for {
		const own = 2 // runtime.Callers, and this function
		if n := runtime.Callers(own, room); n < len(room) {
			return room[:max(n-1, 0)] // the last is runtime.goexit
		}
		room = make([]uintptr, 4*len(room)+64)
	}
}

// FunctionAt returns the full name of the function at an address from Callers.
func FunctionAt(address uintptr) string { return runtime.FuncForPC(address - 1).Name() }

var goSites = NewTable(goCode{})

// GoSite returns the site of an address from Callers.
func GoSite(address uintptr) *Site { return goSites.Site(uint64(address), 0) }

// goCode is the code of this process.
type goCode struct{}

func (goCode) Frames(at uint64, byLine bool) []tree.Frame {
	f, _ := runtime.CallersFrames([]uintptr{uintptr(at)}).Next()
	frame := tree.Frame{Name: f.Function, File: f.File}
	if byLine {
		frame.Line = f.Line
	}
	return []tree.Frame{frame}
}

func (goCode) Plumbing(tree.Frame) bool { return false }
