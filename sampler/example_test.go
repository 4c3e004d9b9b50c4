package sampler_test

import (
	"fmt"
	"log"

	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/tree"
)

// An arena hands out offsets into some store, and tells a profiler.
type arena struct {
	profiler *sampler.Profiler
	next     uintptr
}

func (a *arena) take(size int) uintptr {
	a.next += uintptr(size)
	return a.next - uintptr(size)
}

func (a *arena) alloc(size int) uintptr {
	address := a.take(size)
	a.profiler.Alloc(address, size)
	return address
}

func startArena(options sampler.Options) (*arena, *sampler.Recording) {
	a := &arena{profiler: sampler.New(), next: 4096} // 0 means failure
	recording, err := a.profiler.Start(options)
	if err != nil {
		log.Fatal(err)
	}
	return a, recording
}

func ExampleProfiler() {
	a, recording := startArena(sampler.Options{Interval: sampler.Exact})
	a.alloc(100)
	a.profiler.Free(a.alloc(5000))

	profile, err := recording.Stop()
	if err != nil {
		log.Fatal(err)
	}
	top := profile.Rank()[0]
	fmt.Println(top.Name, top.Self.Bytes, a.profiler.Close())
	// Output: github.com/heapsample/heapsample/sampler_test.(*arena).alloc 100 <nil>
}

func ExampleProfiler_Realloc() {
	a, recording := startArena(sampler.Options{Interval: sampler.Exact})
	a.profiler.Realloc(a.alloc(100), 300, func() uintptr { return a.take(300) })

	profile, err := recording.Stop()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(profile.Root.Total().Bytes)
	// Output: 300
}

func ExampleRecording_Snapshot() {
	a, recording := startArena(sampler.Options{Interval: sampler.Exact, IncludeFreed: true})
	a.profiler.Free(a.alloc(5000))
	a.alloc(100)

	for _, view := range []tree.View{tree.Live, tree.Peak, tree.Total} {
		profile, err := recording.Snapshot(sampler.Query{View: view})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(view, profile.Root.Total().Bytes)
	}
	// Output:
	// live 100
	// peak 5000
	// total 5100
}

func ExampleRecording_Timeline() {
	a, recording := startArena(sampler.Options{Interval: sampler.Exact, Timeline: true})
	a.alloc(100)

	timeline := recording.Timeline()
	fmt.Println(timeline.Points[0].Live, timeline.Points[len(timeline.Points)-1].Live)
	// Output: 0 100
}

func ExampleOptions_watch() {
	a, _ := startArena(sampler.Options{Interval: sampler.Exact, Watch: func(e tree.Event) {
		fmt.Println(e.Ordinal, e.Size, e.Freed)
	}})
	a.profiler.Free(a.alloc(5000))
	// Output:
	// 1 5000 false
	// 1 5000 true
}
