package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/perf/benchfmt"

	"github.com/heapsample/heapsample/internal/bytesize"
)

func known(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// printTable writes the ratios in Markdown, with a line for each workload and a column for each mode.
func printTable(w io.Writer, rows []row) {
	var lines, columns []string
	baselines, cells := map[string]float64{}, map[[2]string]string{}
	for _, r := range rows {
		if !slices.Contains(lines, r.workload) {
			lines, baselines[r.workload] = append(lines, r.workload), r.base
		}
		if !slices.Contains(columns, r.mode) {
			columns = append(columns, r.mode)
		}
		cell := fmt.Sprintf("%.1f", r.ratio.Center)
		if r.ratio.Center < 2 {
			cell = fmt.Sprintf("%.2f", r.ratio.Center)
		}
		if r.mode == "512k" && known(r.ratio.Lo) && known(r.ratio.Hi) {
			cell = fmt.Sprintf("**%s** (%.3f–%.3f)", cell, r.ratio.Lo, r.ratio.Hi)
		}
		cells[[2]string{r.workload, r.mode}] = cell
	}
	fmt.Fprintf(w, "| Workload | Unprofiled | %s |\n|---|--:|%s\n", strings.Join(columns, " | "), strings.Repeat("--:|", len(columns)))
	for _, line := range lines {
		fmt.Fprintf(w, "| %s | %.0f ms |", line, 1000*baselines[line])
		for _, column := range columns {
			fmt.Fprintf(w, " %s |", cells[[2]string{line, column}])
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w)
}

func printRows(w io.Writer, rows []row) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "workload\tmode\tbaseline\ttime\tratio\t95% interval\tpairs\thost memory\terror of total")
	seconds := func(s float64) time.Duration { return time.Duration(s * 1e9).Round(100 * time.Microsecond) }
	for _, r := range rows {
		interval, memory, err := "-", "-", "-"
		if known(r.ratio.Lo) && known(r.ratio.Hi) {
			interval = fmt.Sprintf("%.3f to %.3f", r.ratio.Lo, r.ratio.Hi)
		}
		if known(r.memory) {
			memory = bytesize.Format(r.memory)
		}
		if known(r.err) {
			err = fmt.Sprintf("%.2f%%", 100*r.err)
		}
		fmt.Fprintf(table, "%s\t%s\t%v\t%v\t%.3f\t%s\t%d\t%s\t%s\n",
			r.workload, r.mode, seconds(r.base), seconds(r.time), r.ratio.Center, interval, r.pairs, memory, err)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintln(w)
	out := benchfmt.NewWriter(w)
	for _, r := range rows {
		result := &benchfmt.Result{
			Config: []benchfmt.Config{
				{Key: "goos", Value: []byte(runtime.GOOS), File: true}, {Key: "goarch", Value: []byte(runtime.GOARCH), File: true},
			},
			Name: fmt.Appendf(nil, "Heapsample/workload=%s/mode=%s", r.workload, r.mode), Iters: r.pairs,
		}
		for _, v := range []benchfmt.Value{
			{Value: math.Round(r.time * 1e9), Unit: "ns/op"}, {Value: r.ratio.Center, Unit: "ratio"},
			{Value: r.memory, Unit: "host-B"}, {Value: 100 * r.err, Unit: "%error"},
		} {
			if known(v.Value) {
				result.Values = append(result.Values, v)
			}
		}
		if err := out.Write(result); err != nil {
			return err
		}
	}
	return nil
}
