package tree

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Merge returns a new profile that is the sum of profiles of one view. Labels and
// warnings are kept. Seed, Run, Memory and Failure belong to one recording, and
// are not.
func Merge(profiles ...*Profile) (*Profile, error) {
	if len(profiles) == 0 {
		return nil, errors.New("there is no profile to merge")
	}
	var b Builder
	sum := b.Profile()
	sum.Interval = profiles[0].Interval
	var modules []string
	for _, p := range profiles {
		if err := sameView(profiles[0], p); err != nil {
			return nil, err
		}
		sum.View = cmp.Or(sum.View, p.View)
		if p.Interval != sum.Interval {
			sum.Interval = 0
		}
		if p.Module != "" {
			modules = append(modules, p.Module)
		}
		// The errors of n profiles that share samples do not average out. At worst
		// they are equal, and the variance of the sum is n times the sum of theirs.
		related, warning := relatives(p, profiles)
		sum.Warnings = append(append(sum.Warnings, p.Warnings...), warning...)
		nodes := b.graft(p.Root, func(f Frame) Frame { return f })
		for _, s := range p.wholeSamples() {
			s.Node, s.Ordinal = nodes[s.Node], uint64(len(sum.Samples)+1)
			s.Variance *= float64(related)
			b.Add(s)
		}
	}
	sum.Module, sum.Warnings = strings.Join(distinct(modules), ", "), distinct(sum.Warnings)
	return sum, nil
}

// relatives counts the profiles that may share samples with p, itself included.
func relatives(p *Profile, profiles []*Profile) (n int, warnings []string) {
	sameRun, sameSeed := 0, 0
	for _, q := range profiles {
		if p.Run != "" && q.Run == p.Run {
			sameRun++
		}
		if p.Seed != 0 && q.Seed == p.Seed && p.Interval > 1 {
			sameSeed++
		}
	}
	if sameRun > 1 {
		warnings = []string{"snapshots of one recording were added up, so a block that is in several of them counts several times"}
	}
	return max(1, sameRun, sameSeed), warnings
}

// sameView takes V8's files for live ones, which they are unless asked otherwise.
func sameView(a, b *Profile) error {
	if x, y := cmp.Or(a.View, Live), cmp.Or(b.View, Live); x != y {
		return fmt.Errorf("the views differ (%.20q and %.20q), so the figures mean different things; give profiles of one view", x, y)
	}
	return nil
}

func distinct(list []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(list, func(s string) bool {
		repeated := seen[s]
		seen[s] = true
		return repeated
	})
}

// graft adds the stacks below root under new names, without their figures, and
// returns where each node went.
func (b *Builder) graft(root *Node, rename func(Frame) Frame) map[*Node]*Node {
	nodes := map[*Node]*Node{root: b.Profile().Root}
	root.Walk(func(path []*Node) {
		if last := len(path) - 1; last > 0 {
			nodes[path[last]] = b.child(nodes[path[last-1]], rename(path[last].Frame))
		}
	})
	return nodes
}
