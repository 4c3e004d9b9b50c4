package chromefmt_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/heapsample/heapsample/chromefmt"
	"github.com/heapsample/heapsample/tree"
)

func ExampleRead() {
	p, err := chromefmt.Read(strings.NewReader(`{"head": {
		"callFrame": {"functionName": "(root)"}, "selfSize": 0, "children": [
			{"callFrame": {"functionName": "load", "url": "app.js", "lineNumber": 9}, "selfSize": 524320, "children": []}]}}`))
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range p.Rank() {
		fmt.Printf("%s %s:%d %.0f\n", f.Name, f.File, f.Line, f.Self.Bytes)
	}
	// Output: load app.js:10 524320
}

func ExampleWrite() {
	var b tree.Builder
	b.Add(tree.Sample{Node: b.Node(nil), Estimate: tree.Estimate{Bytes: 64, Objects: 1, Samples: 1}, Size: 64, Ordinal: 1})
	p := b.Profile()
	p.View, p.Interval = tree.Live, 1
	if err := chromefmt.Write(os.Stdout, p); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"heapsample":{"version":1,"view":"live","interval":1,"seed":"0","module":"","run":"","warnings":[],"labelSets":[{}]},
	// "head":{"callFrame":{"functionName":"(root)","scriptId":"0","url":"","lineNumber":-1,"columnNumber":-1},"selfSize":64,"id":1,"heapsample":[64,1,0,1],"children":[]},
	// "samples":[{"size":64,"nodeId":1,"ordinal":1}]}
}
