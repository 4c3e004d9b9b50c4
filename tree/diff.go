package tree

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A Diff says what changed from one profile to another.
type Diff struct {
	// Total is the whole heap.
	Total Change
	// Functions are in order of the net change in Self, greatest growth first.
	Functions []FunctionChange
	// Growth holds each stack that grew, with the amount. It leaves out the stacks
	// that shrank and keeps the noise, so its total overstates the net change.
	Growth *Profile
	// Warnings are about the comparison. Each profile still has its own.
	Warnings []string
}

// A FunctionChange is a [Function] in two profiles.
type FunctionChange struct {
	Frame
	Self, Total Change
}

// Compare compares two profiles of one view.
//
// Between two live, total or growth snapshots of one recording, the samples that
// both hold cancel exactly. Profiles of different recordings may come from
// different builds, so their functions are matched by name, and by the last part
// of the file's path only where one name is used in several files.
func Compare(before, after *Profile) (*Diff, error) {
	if err := sameView(before, after); err != nil {
		return nil, err
	}
	d := &Diff{}
	sameRun := before.Run != "" && before.Run == after.Run && before.Interval == after.Interval
	rename := func(f Frame) Frame { return f }
	if !sameRun {
		rename, d.Warnings = matchFunctions(before, after)
	}
	var joined Builder
	newNodes, oldNodes := joined.graft(after.Root, rename), joined.graft(before.Root, rename)

	var s split
	switch {
	case sameRun && after.View == Live:
		s = splitByBlock(before, after, oldNodes, newNodes)
	case sameRun && (after.View == Total || after.View == Growth):
		s = splitCumulative(selfByNode(before, oldNodes), selfByNode(after, newNodes))
	default:
		s = split{lost: selfByNode(before, oldNodes), gained: selfByNode(after, newNodes)}
	}

	root := joined.Profile().Root
	shared, lost, gained := sumByFrame(root, s.shared.of), sumByFrame(root, s.lost.of), sumByFrame(root, s.gained.of)
	intervalBefore, intervalAfter := intervalOf(before), intervalOf(after)
	change := func(shared, lost, gained Estimate) Change {
		return Change{shared.Add(lost), shared.Add(gained), shared, lost, gained, intervalBefore, intervalAfter}
	}
	d.Total = change(shared[0].Total, lost[0].Total, gained[0].Total)
	for i := range shared {
		f := FunctionChange{shared[i].Frame, change(shared[i].Self, lost[i].Self, gained[i].Self), change(shared[i].Total, lost[i].Total, gained[i].Total)}
		if i > 0 || f.Self.Before.Bytes+f.Self.After.Bytes > 0 { // the root is no function
			d.Functions = append(d.Functions, f)
		}
	}
	slices.SortStableFunc(d.Functions, func(a, b FunctionChange) int { return cmp.Compare(b.Self.Net().Bytes, a.Self.Net().Bytes) })
	d.Growth = s.growth(&joined, before, after, d)
	return d, nil
}

// A split divides the bytes of each node of the joined tree by which of the two
// profiles have them.
type split struct{ shared, lost, gained byNode }

type byNode map[*Node]Estimate

func (m byNode) of(n *Node) Estimate     { return m[n] }
func (m byNode) add(n *Node, e Estimate) { m[n] = m[n].Add(e) }

func selfByNode(p *Profile, joined map[*Node]*Node) byNode {
	m := byNode{}
	p.Root.Walk(func(path []*Node) {
		if n := path[len(path)-1]; n.Self != (Estimate{}) {
			m.add(joined[n], n.Self)
		}
	})
	return m
}

// splitByBlock is for live snapshots, in which an ordinal names a block.
func splitByBlock(before, after *Profile, oldNodes, newNodes map[*Node]*Node) split {
	s := split{byNode{}, byNode{}, byNode{}}
	old := before.wholeSamples()
	unmatched := make(map[uint64]int, len(old))
	matched := make([]bool, len(old))
	for i, sample := range old {
		unmatched[sample.Ordinal] = i
	}
	for _, sample := range after.wholeSamples() {
		node := newNodes[sample.Node]
		if i, ok := unmatched[sample.Ordinal]; ok && sample.Size > 0 && old[i].Estimate == sample.Estimate && oldNodes[old[i].Node] == node {
			delete(unmatched, sample.Ordinal)
			matched[i] = true
			s.shared.add(node, sample.Estimate)
		} else {
			s.gained.add(node, sample.Estimate)
		}
	}
	for i, sample := range old {
		if !matched[i] {
			s.lost.add(oldNodes[sample.Node], sample.Estimate)
		}
	}
	return s
}

// splitCumulative is for snapshots of which the later contains the earlier. They
// may be given in either order.
func splitCumulative(before, after byNode) split {
	s := split{byNode{}, before, after}
	for node, old := range before {
		if now := after[node]; now.Bytes >= old.Bytes {
			s.shared[node], s.lost[node], s.gained[node] = old, Estimate{}, without(now, old)
		} else {
			s.shared[node], s.lost[node], s.gained[node] = now, without(old, now), Estimate{}
		}
	}
	return s
}

func without(whole, part Estimate) Estimate {
	if whole.Samples == part.Samples && whole.Bytes-part.Bytes < 1e-9*whole.Bytes {
		return Estimate{} // the same samples, added in another order
	}
	return Estimate{whole.Bytes - part.Bytes, max(0, whole.Objects-part.Objects), math.Abs(whole.Variance - part.Variance), max(0, whole.Samples-part.Samples)}
}

// growth fills the joined tree with what each stack gained on balance.
func (s split) growth(joined *Builder, before, after *Profile, d *Diff) *Profile {
	p := joined.Profile()
	p.Root.Walk(func(path []*Node) {
		n := path[len(path)-1]
		if net := (Change{lost: s.lost[n], gained: s.gained[n]}).Net(); net.Bytes >= 0.5 {
			net.Objects = max(0, net.Objects)
			joined.Add(Sample{Node: n, Estimate: net, Ordinal: uint64(len(p.Samples) + 1)})
		}
	})
	p.View, p.Module = after.View, after.Module
	if before.Interval == after.Interval {
		p.Interval = after.Interval
	}
	note := fmt.Sprintf("this is a difference of two profiles: it has only the stacks that grew, noise included; the net change was %+.0f bytes", d.Total.Net().Bytes)
	p.Warnings = distinct(slices.Concat([]string{note}, before.Warnings, after.Warnings, d.Warnings))
	return p.Filter(func(Sample) bool { return true }) // drops the empty stacks
}
