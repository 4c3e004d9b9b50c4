package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/heapsample/heapsample/tree"
)

// A Comparison is a table of what changed between two profiles.
type Comparison struct {
	Before, After *tree.Profile
	Diff          *tree.Diff
	// ByTotal ranks functions with what they call, and not by their own bytes.
	ByTotal bool
	// Limit is the number of rows, or 0 for all.
	Limit int
}

func (c Comparison) figure(f tree.FunctionChange) tree.Change {
	if c.ByTotal {
		return f.Total
	}
	return f.Self
}

// rows returns the functions that changed, from most growth to most shrinkage.
// Under a limit, changes beyond the noise are kept first, and then the largest.
func (c Comparison) rows() (rows []tree.FunctionChange, omitted int) {
	net := func(f tree.FunctionChange) float64 { return c.figure(f).Net().Bytes }
	var changed, noise []tree.FunctionChange
	for _, f := range c.Diff.Functions {
		switch {
		case math.Round(net(f)) == 0:
		case c.figure(f).Noise():
			noise = append(noise, f)
		default:
			changed = append(changed, f)
		}
	}
	for _, group := range [][]tree.FunctionChange{changed, noise} {
		slices.SortStableFunc(group, func(a, b tree.FunctionChange) int { return cmp.Compare(math.Abs(net(b)), math.Abs(net(a))) })
		rows = append(rows, group...)
	}
	if c.Limit > 0 && len(rows) > c.Limit {
		rows, omitted = rows[:c.Limit], len(rows)-c.Limit
	}
	slices.SortStableFunc(rows, func(a, b tree.FunctionChange) int { return cmp.Compare(net(b), net(a)) })
	return rows, omitted
}

// WriteText prints the comparison for a terminal.
func (c Comparison) WriteText(w io.Writer, u Units) {
	fmt.Fprintf(w, "before  %s\nafter   %s\nchange  %s\n", Heading(c.Before), Heading(c.After), describeChange(c.Diff.Total))
	rows, omitted := c.rows()
	if len(rows) == 0 {
		return
	}
	g, noisy := grid{{"self change", "±", "", "before", "after", "function"}}, false
	if c.ByTotal {
		g[0][0] = "total change"
	}
	for _, f := range rows {
		change, mark := c.figure(f), ""
		if change.Noise() {
			mark, noisy = "noise", true
		}
		g = append(g, []string{u.signed(change.Net().Bytes), u.margin(change.Net()), mark, u.size(change.Before.Bytes), u.size(change.After.Bytes), frameLabel(f.Frame)})
	}
	fmt.Fprintln(w)
	g.write(w)
	if omitted > 0 {
		fmt.Fprintf(w, "(%s; -n 0 shows all)\n", countOf(int64(omitted), "more row"))
	}
	if noisy {
		fmt.Fprintln(w, "\nA change inside its ± is noise. By chance, up to 1 unchanged function in 20 falls outside.")
	}
}

// describeChange reads as "+3.0 MiB ± 1.0 MiB (+12.5%)".
func describeChange(c tree.Change) string {
	net := c.Net()
	text := Amount(net)
	if math.Round(net.Bytes) > 0 {
		text = "+" + text
	}
	if c.Before.Bytes > 0 {
		text += fmt.Sprintf(" (%+.1f%%)", 100*net.Bytes/c.Before.Bytes)
	}
	if c.Noise() && margin(net) != "" {
		text += ", within the noise"
	}
	return text
}
