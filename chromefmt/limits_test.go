package chromefmt

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/heapsample/heapsample/tree"
)

func TestWriteKeepsWithinTheLimitsOfRead(t *testing.T) {
	withStack := func(stack []tree.Frame) *tree.Profile {
		var b tree.Builder
		node := b.Node(stack)
		for i := range 3 {
			b.Add(tree.Sample{Node: node, Estimate: exactBlock(10), Size: 10, Ordinal: uint64(i)})
		}
		b.Profile().Run = "one"
		return b.Profile()
	}
	for name, c := range map[string]struct {
		stack []tree.Frame
		fits  bool
	}{
		"deepest":      {make([]tree.Frame, maxDepth), true},
		"too deep":     {make([]tree.Frame, maxDepth+1), false},
		"longest name": {[]tree.Frame{{Name: strings.Repeat("\xff", maxFrameText)}}, true},
		"longer name":  {[]tree.Frame{{Name: strings.Repeat("x", maxFrameText+1)}}, false},
	} {
		var file bytes.Buffer
		err := Write(&file, withStack(c.stack))
		if _, unread := Read(&file); (err == nil) != c.fits || (unread == nil) != c.fits {
			t.Errorf("%s: writing gave %v, and reading %v", name, err, unread)
		}
	}
	p := withStack(make([]tree.Frame, 1))
	if got := summed(p, 2); len(got.Samples) != 1 || got.Samples[0].Bytes != 30 || got.Run != "" || len(p.Samples) != 3 {
		t.Errorf("the sum is %+v", got)
	}
	if _, err := (&boundedWriter{io.Discard, 2}).Write([]byte("abc")); err == nil {
		t.Error("a file past the limit was written")
	}
}

// Each decoder starts as if it had read up to a limit already.
func TestLimits(t *testing.T) {
	const file = `{"heapsample":{"version":1,"labelSets":[{}]},"head":{"callFrame":{"functionName":"f"},"selfSize":1e6},"samples":[{}]}`
	for want, fill := range map[string]func(*decoder){
		"1 GiB":              func(d *decoder) { d.before = maxBytes },
		"5 million nodes":    func(d *decoder) { d.nodes = make([]nodeRef, maxNodes, maxNodes+1) },
		"10 million samples": func(d *decoder) { d.samples = make([]sampleRef, maxSamples, maxSamples+1) },
		"1000000 labels":     func(d *decoder) { d.entries = maxEntries },
		"2^62":               func(d *decoder) { d.bytes = maxFigure },
	} {
		d := decoder{scanner: scanner{in: strings.NewReader(file)}, frames: map[string]tree.Frame{}}
		fill(&d)
		if d.document(0); d.err == nil || !strings.Contains(d.err.Error(), want) {
			t.Errorf("got %v, want an error with %q", d.err, want)
		}
	}
}
