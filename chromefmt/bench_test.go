package chromefmt_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/valyala/fastjson"

	"github.com/heapsample/heapsample/chromefmt"
	"github.com/heapsample/heapsample/tree"
)

// randomTree has a tenth as many functions as nodes, and a sample in every fourth node.
func randomTree(size int) *tree.Profile {
	random := rand.New(rand.NewPCG(1, 2))
	var b tree.Builder
	nodes := []*tree.Node{b.Profile().Root}
	for i := 1; i < size; i++ {
		f := random.IntN(size / 10)
		n := &tree.Node{Frame: tree.Frame{Name: fmt.Sprint("function", f), File: fmt.Sprintf("src/file%d.c", f/20), Line: f % 999}}
		parent := nodes[random.IntN(i)]
		parent.Children, nodes = append(parent.Children, n), append(nodes, n)
		if i%4 == 0 {
			bytes := 524288 + 100*random.Float64()
			b.Add(tree.Sample{Node: n, Estimate: tree.Estimate{Bytes: bytes, Objects: bytes / 96, Variance: bytes * 524288, Samples: 1}, Size: 96, Ordinal: uint64(i)})
		}
	}
	return b.Profile()
}

// BenchmarkRead compares reading and ranking with fastjson's parse alone. A new
// parser spends most of its time allocating, 7 GB for a million nodes; a reused
// one has its memory already, which no reader of a single file can.
func BenchmarkRead(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		file := write(b, randomTree(size))
		b.Run(fmt.Sprintf("nodes=%d/by=chromefmt", size), func(b *testing.B) {
			b.SetBytes(int64(len(file)))
			for b.Loop() {
				read(b, file).Rank()
			}
		})
		var parser *fastjson.Parser
		for _, name := range []string{"fastjson", "fastjson-reused"} {
			b.Run(fmt.Sprintf("nodes=%d/by=%s", size, name), func(b *testing.B) {
				b.SetBytes(int64(len(file)))
				for b.Loop() {
					if name == "fastjson" || parser == nil {
						parser = new(fastjson.Parser)
					}
					if _, err := parser.ParseBytes(file); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkWriteMillionExactSamples(b *testing.B) {
	var builder tree.Builder
	labels := map[string]string{"thread": "0"}
	for i := range 1_000_000 {
		node := builder.Node([]tree.Frame{{Name: "f", Line: i % 1000}})
		builder.Add(tree.Sample{Node: node, Estimate: tree.Estimate{Bytes: 24, Objects: 1, Samples: 1}, Size: 24, Ordinal: uint64(i), Labels: labels})
	}
	b.SetBytes(int64(len(write(b, builder.Profile()))))
	for b.Loop() {
		if err := chromefmt.Write(io.Discard, builder.Profile()); err != nil {
			b.Fatal(err)
		}
	}
}
