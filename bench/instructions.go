package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/heapsample/heapsample/sampler"
)

// countedVariable has this program make one run under valgrind. Its value is a workload, a
// mode, and "run" or "idle".
const countedVariable = "HEAPSAMPLE_BENCH_COUNTED"

var unprofiled = mode{name: "unprofiled"}

// countInstructions prints how many instructions each mode takes. Unlike times, these repeat
// on a busy machine. Each is the difference between a process that runs the workload and one
// that only sets it up, so that start-up cancels.
func (s settings) countInstructions(ctx context.Context, out io.Writer, chosen []workload) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "workload\tmode\tinstructions\tratio")
	for _, w := range chosen {
		var base float64
		for _, m := range slices.Concat([]mode{unprofiled}, s.chosenModes()) {
			fmt.Fprintf(os.Stderr, "%s, %s\n", w.name, m.name)
			c, err := s.compileFor(ctx, w, m) // this fills the cache
			if err != nil {
				return err
			}
			c.close()
			idle, err := countProcess(ctx, w, m, "idle")
			if err != nil {
				return err
			}
			busy, err := countProcess(ctx, w, m, "run")
			if err != nil {
				return err
			}
			if m == unprofiled {
				base = busy - idle
			}
			fmt.Fprintf(table, "%s\t%s\t%.1f million\t%.3f\n", w.name, m.name, (busy-idle)/1e6, (busy-idle)/base)
		}
	}
	return table.Flush()
}

func (s settings) compileFor(ctx context.Context, w workload, m mode) (*contender, error) {
	if m.every != 0 {
		return s.compile(ctx, w, false, &listener{every: m.every})
	}
	return s.compile(ctx, w, m != unprofiled, nil)
}

var cachegrindTotal = regexp.MustCompile(`I +refs: +([0-9,]+)`)

func countProcess(ctx context.Context, w workload, m mode, length string) (float64, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	command := exec.CommandContext(ctx, "valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file="+os.DevNull, self)
	// Go's collector and its idle threads would make the count vary.
	command.Env = append(os.Environ(), "GOGC=off", "GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1",
		countedVariable+"="+w.name+" "+m.name+" "+length)
	output, err := command.CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("cannot count instructions with valgrind: %w\n%s", err, output)
	}
	total := cachegrindTotal.FindSubmatch(output)
	if total == nil {
		return 0, fmt.Errorf("valgrind gave no count of instructions:\n%s", output)
	}
	return strconv.ParseFloat(strings.ReplaceAll(string(total[1]), ",", ""), 64)
}

// runCounted is the process that countProcess starts.
func (s settings) runCounted(ctx context.Context, request string) error {
	var workloadName, modeName, length string
	_, err := fmt.Sscan(request, &workloadName, &modeName, &length)
	at := slices.IndexFunc(workloads, func(w workload) bool { return w.name == workloadName })
	if err != nil || at < 0 {
		return fmt.Errorf("%s names no workload; unset it", countedVariable)
	}
	m := unprofiled
	if i := slices.IndexFunc(modes, func(m mode) bool { return m.name == modeName }); i >= 0 {
		m = modes[i]
	}
	c, err := s.compileFor(ctx, workloads[at], m)
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(c.scratch) }() // to close the rest would add to the count
	if c.listener != nil {
		c.listener.reset()
	}
	if m.interval != 0 {
		if _, err := c.profiler.Start(sampler.Options{Interval: m.interval, Seed: new(uint64(1)), IncludeFreed: true}); err != nil {
			return err
		}
	}
	g, err := c.instantiate()
	if err != nil {
		return err
	}
	if length == "run" {
		c.run(g)
	}
	return g.err
}
