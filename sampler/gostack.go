package sampler

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"

	"github.com/heapsample/heapsample/internal/ledger"
	"github.com/heapsample/heapsample/tree"
)

// ownPrefixes begin the names of the frames between a hook and goOrigin.
var ownPrefixes = []string{
	reflect.TypeFor[Profiler]().PkgPath() + ".",
	reflect.TypeFor[ledger.Thread]().PkgPath() + ".",
}

// goOrigin returns the stack of the code that called a hook.
func goOrigin() ledger.Origin {
	pcs := make([]uintptr, 64)
	n := runtime.Callers(1, pcs)
	for ; n == len(pcs); n = runtime.Callers(1, pcs) {
		pcs = make([]uintptr, 4*n)
	}
	stack := make([]uint64, 0, n)
	for _, pc := range pcs[:n-1] { // the last is runtime.goexit
		if len(stack) > 0 || !isOwn(pc) {
			stack = append(stack, uint64(pc))
		}
	}
	return ledger.Origin{Stack: stack}
}

func isOwn(pc uintptr) bool {
	name := runtime.FuncForPC(pc - 1).Name()
	return strings.HasPrefix(name, ownPrefixes[0]) || strings.HasPrefix(name, ownPrefixes[1])
}

// goSource names the frames of this process.
type goSource struct{}

func (goSource) Frames(location uint64, byLine bool) []tree.Frame {
	// Callers gives each inlined call an entry of its own.
	f, _ := runtime.CallersFrames([]uintptr{uintptr(location)}).Next()
	frame := tree.Frame{Name: f.Function, File: f.File}
	if byLine {
		frame.Line = f.Line
	}
	return []tree.Frame{frame}
}

func (goSource) Plumbing(tree.Frame) bool { return false }

func (goSource) Refresh() {}

func (goSource) Describe(p *tree.Profile, _ ledger.Query) error {
	if p.View == tree.Growth {
		return errors.New("only a wasm guest has a linear memory to grow")
	}
	if len(os.Args) > 0 {
		p.Module = filepath.Base(os.Args[0])
	}
	return nil
}
