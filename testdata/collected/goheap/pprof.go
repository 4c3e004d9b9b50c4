//go:build pprof

package main

import (
	"os"
	"runtime"
	"runtime/pprof"
)

// The scene "pprof" writes the guest's own heap profile to stdout.
func init() {
	scenes["pprof"] = func() {
		runtime.GC()
		if err := pprof.WriteHeapProfile(os.Stdout); err != nil {
			panic(err)
		}
	}
}
