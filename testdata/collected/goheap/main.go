// Goheap is a guest whose heap is known. Each argument names a scene. It does not
// import runtime/pprof or call runtime.GC, so the linker drops both.
package main

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"strings"
	"sync"
)

// Every size is one of Go's size classes, so nothing is rounded.
var (
	kept = make([]*[4096]byte, 0, 20000)
	sink []byte
	made []any
)

var scenes = map[string]func(){
	"early":      func() { keepEarly(2000) },
	"keep":       func() { keep(10000) },
	"drop":       func() { drop(256 << 10) },
	"few":        func() { keep(100); drop(1000) },
	"inlined":    func() { outer() },
	"deep":       func() { recurse(200) },
	"goroutines": goroutines,
	"small":      func() { keepSmall(1000) },
	"library":    library,
	"forget":     func() { clear(kept) },
	"hoard":      hoard,
	"exit7":      func() { os.Exit(7) },
	"panic":      func() { panic("as asked") },
	"print":      func() { fmt.Println("kept", len(kept)) },
}

func main() {
	for _, name := range os.Args[1:] {
		scenes[name]()
	}
}

//go:noinline
func keepEarly(n int) {
	for range n {
		kept = append(kept, new([4096]byte))
	}
}

//go:noinline
func keep(n int) {
	for range n {
		kept = append(kept, new([4096]byte)) // the line of keep
	}
}

//go:noinline
func drop(n int) {
	for range n {
		sink = make([]byte, 1024)
	}
	sink = nil
}

type link struct {
	next *link
	_    [40]byte
}

var links *link

// keepSmall keeps blocks of 48 bytes, for which Go 1.27 has an allocator of its own.
//
//go:noinline
func keepSmall(n int) {
	for range n {
		links = &link{next: links}
	}
}

// library allocates through functions that the runtime defines for other packages.
func library() {
	made = append(made, strings.Repeat("x", 8192), reflect.New(reflect.TypeFor[[8192]byte]()), maps.Clone(map[int][100]byte{1: {}}))
}

func inner() *[4096]byte { return new([4096]byte) } // the line of inner

//go:noinline
func outer() { kept = append(kept, inner()) } // the line of outer

//go:noinline
func recurse(depth int) {
	if depth > 1 {
		recurse(depth - 1)
	} else {
		keep(1)
	}
}

// goroutines leaves one behind that never stops allocating.
func goroutines() {
	var group sync.WaitGroup
	for range 4 {
		group.Add(1)
		go func() {
			defer group.Done()
			keep(25)
		}()
	}
	group.Wait()
	go func() {
		for {
			drop(1)
			fmt.Println("a goroutine ran after main")
		}
	}()
}

//go:noinline
func hoard() {
	var blocks [][]byte
	for {
		blocks = append(blocks, make([]byte, 1<<20))
	}
}

//go:wasmexport leak
func leak(n int32) { keep(int(n)) }

//go:wasmexport churn
func churn(n int32) { drop(int(n)) }

//go:wasmexport forget
func forget() { clear(kept) }
