package heapreport_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/sampler/heapreport"
	"github.com/heapsample/heapsample/tree"
)

func ExampleWriteSummary() {
	// A profile usually comes from Recording.Snapshot or chromefmt.Read.
	var b tree.Builder
	node := b.Node([]tree.Frame{{Name: "main"}, {Name: "load", File: "src/load.c", Line: 12}})
	b.Add(tree.Sample{Node: node, Size: 3072, Estimate: tree.Estimate{Bytes: 3072, Objects: 1, Samples: 1}})
	profile := b.Profile()
	profile.View, profile.Interval = tree.Live, sampler.Exact

	if err := heapreport.WriteSummary(os.Stdout, profile); err != nil {
		log.Fatal(err)
	}
	// Output:
	// heapsample: 3.0 KiB live (exactly 3072 bytes in 1 block)
	//                  3.0 KiB  load  load.c:12
}

func Example_pictures() {
	profiler := sampler.New()
	recording, err := profiler.Start(sampler.Options{Interval: sampler.Exact, Timeline: true})
	if err != nil {
		log.Fatal(err)
	}
	profiler.Alloc(0x1000, 2048)
	profile, err := recording.Stop()
	if err != nil {
		log.Fatal(err)
	}

	var page, picture strings.Builder // or files, or an http.ResponseWriter
	if err := heapreport.WritePage(&page, profile, recording.Timeline()); err != nil {
		log.Fatal(err)
	}
	if err := heapreport.WriteTimeline(&picture, "my arena", recording.Timeline()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Contains(page.String(), "2.0 KiB"), strings.Contains(picture.String(), "my arena"))
	// Output: true true
}
