package chromefmt

import (
	"strings"
	"testing"

	"github.com/heapsample/heapsample/tree"
)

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
