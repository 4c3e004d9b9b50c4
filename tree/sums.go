package tree

import (
	"fmt"
	"math"
	"reflect"
)

// Sums returns one summed Sample for each node and set of labels, in order of
// first allocation. Unlike Samples, they add up to each node's Self in every
// profile: a node whose samples do not, as in a file written by V8, has one sum
// with no labels, after the others.
func (p *Profile) Sums() []Sample {
	type key struct {
		node   *Node
		labels int
	}
	var sums []Sample
	var labels labelSets
	index := map[key]int{}
	for _, s := range p.wholeSamples() {
		k := key{s.Node, labels.id(s.Labels)}
		i, ok := index[k]
		if !ok {
			i = len(sums)
			index[k], sums = i, append(sums, Sample{Node: s.Node, Ordinal: s.Ordinal, Labels: s.Labels})
		}
		sums[i].Estimate = sums[i].Add(s.Estimate)
	}
	return sums
}

// wholeSamples returns samples that add up to each node's Self: the node's own
// where they do, and otherwise one sum in their place. Do not modify the result.
func (p *Profile) wholeSamples() []Sample {
	sampled := map[*Node]float64{}
	var last uint64
	for _, s := range p.Samples {
		sampled[s.Node] += s.Bytes
		last = max(last, s.Ordinal)
	}
	var sums []Sample
	replaced := map[*Node]bool{}
	p.Root.Walk(func(path []*Node) {
		n := path[len(path)-1]
		if math.Abs(sampled[n]-n.Self.Bytes) <= 1e-9*n.Self.Bytes {
			return
		}
		replaced[n] = true
		if n.Self != (Estimate{}) {
			last++
			sums = append(sums, Sample{Node: n, Estimate: n.Self, Ordinal: last})
		}
	})
	if len(replaced) == 0 {
		return p.Samples
	}
	var samples []Sample
	for _, s := range p.Samples {
		if !replaced[s.Node] {
			samples = append(samples, s)
		}
	}
	return append(samples, sums...)
}

// A labelSets numbers sets of labels by their contents. Samples mostly share
// their maps, so it reads each map once. The zero value is ready to use.
type labelSets struct {
	byAddress map[uintptr]int
	byContent map[string]int
}

func (l *labelSets) id(labels map[string]string) int {
	address := reflect.ValueOf(labels).Pointer()
	id, ok := l.byAddress[address]
	if ok {
		return id
	}
	if l.byAddress == nil {
		l.byAddress, l.byContent = map[uintptr]int{}, map[string]int{}
	}
	content := fmt.Sprintf("%q", labels)
	if id, ok = l.byContent[content]; !ok {
		id = len(l.byContent)
		l.byContent[content] = id
	}
	l.byAddress[address] = id
	return id
}
