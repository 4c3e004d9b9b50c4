package tree_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/heapsample/heapsample/tree"
)

func stack(names string) (frames []tree.Frame) {
	for name := range strings.FieldsSeq(names) {
		frames = append(frames, tree.Frame{Name: name})
	}
	return frames
}

func exact(size int64) tree.Estimate {
	return tree.Estimate{Bytes: float64(size), Objects: 1, Samples: 1}
}

// parser is an exact profile, in which parse calls itself and then keeps a token.
func parser(token int64) *tree.Profile {
	var b tree.Builder
	one, two := map[string]string{"thread": "1"}, map[string]string{"thread": "2"}
	b.Add(tree.Sample{Node: b.Node(stack("main parse")), Estimate: exact(100), Size: 100, Ordinal: 1, Labels: one})
	b.Add(tree.Sample{Node: b.Node(stack("main parse")), Estimate: exact(200), Size: 200, Ordinal: 2, Labels: one})
	b.Add(tree.Sample{Node: b.Node(stack("main parse parse token")), Estimate: exact(token), Size: token, Ordinal: 3, Labels: two})
	p := b.Profile()
	p.View, p.Interval = tree.Live, 1
	return p
}

func ExampleBuilder() {
	var b tree.Builder
	node := b.Node([]tree.Frame{{Name: "main"}, {Name: "load", File: "load.c", Line: 12}})
	b.Add(tree.Sample{Node: node, Estimate: tree.Estimate{Bytes: 4096, Objects: 1, Samples: 1}, Size: 4096, Ordinal: 1})
	fmt.Println(b.Profile().Root.Total().Bytes)
	// Output: 4096
}

func ExampleEstimate() {
	sum := tree.Estimate{Bytes: 1000, Variance: 900}.Add(tree.Estimate{Bytes: 2000, Variance: 1600})
	fmt.Println(sum.Bytes, "±", 2*sum.StdErr())
	// Output: 3000 ± 100
}

func ExampleNode_Walk() {
	parser(50).Root.Walk(func(path []*tree.Node) {
		node := path[len(path)-1]
		fmt.Println(strings.Repeat(".", len(path)-1)+node.Name, node.Self.Bytes)
	})
	// Output:
	// (root) 0
	// .main 0
	// ..parse 300
	// ...parse 0
	// ....token 50
}

func ExampleProfile_Rank() {
	for _, f := range parser(50).Rank() {
		fmt.Println(f.Name, f.Self.Bytes, f.Total.Bytes)
	}
	// Output:
	// parse 300 350
	// token 50 50
	// main 0 350
}

func ExampleProfile_Filter() {
	second := parser(50).Filter(func(s tree.Sample) bool { return s.Labels["thread"] == "2" })
	fmt.Println(second.Root.Total().Bytes)
	// Output: 50
}

func ExampleProfile_Sums() {
	for _, s := range parser(50).Sums() {
		fmt.Println(s.Node.Name, s.Labels, s.Bytes, s.Objects)
	}
	// Output:
	// parse map[thread:1] 300 2
	// token map[thread:2] 50 1
}

func ExampleMerge() {
	sum, err := tree.Merge(parser(50), parser(70))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(sum.Root.Total().Bytes)
	// Output: 720
}

func ExampleCompare() {
	diff, err := tree.Compare(parser(50), parser(120))
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range diff.Functions {
		if !f.Self.Noise() {
			fmt.Printf("%s %+.0f\n", f.Name, f.Self.Net().Bytes)
		}
	}
	fmt.Printf("beyond 10%%: %.0f\n", diff.Total.Excess(1.10).Bytes)
	// Output:
	// token +70
	// beyond 10%: 35
}
