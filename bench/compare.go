package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"golang.org/x/perf/benchmath"

	"github.com/heapsample/heapsample/sampler"
)

// A mode is a way to run a workload.
type mode struct {
	name     string
	interval int64 // of heapsample's recording, or 0
	every    int64 // the listener's, or 0 for heapsample
	fewer    int   // divides the number of pairs
}

const slow = 24

// leastPairs are run whatever the time.
const leastPairs = 3

var modes = []mode{
	{name: "stopped", fewer: 4},
	{name: "512k", interval: 512 << 10, fewer: 1},
	{name: "auto", interval: sampler.Auto, fewer: 4},
	{name: "32k", interval: 32 << 10, fewer: 4},
	{name: "exact", interval: sampler.Exact, fewer: slow},
	{name: "listener-empty", every: never, fewer: slow},
	{name: "listener-19th", every: 19, fewer: slow},
	{name: "listener-all", every: 1, fewer: slow},
}

func (s settings) chosenModes() []mode {
	return slices.DeleteFunc(slices.Clone(modes), func(m mode) bool { return !s.modes.MatchString(m.name) })
}

// shares is a mode's part of a budget. The main figure gets more.
func (m mode) shares() int {
	if m.fewer == 1 {
		return 4
	}
	return 1
}

// A row is one figure. What was not measured is NaN.
type row struct {
	workload, mode string
	pairs          int
	base, time     float64 // medians, in seconds
	ratio          benchmath.Summary
	memory         float64 // bytes beyond the unprofiled run's
	err            float64 // root mean square of the total's relative error
}

func median(values []float64) benchmath.Summary {
	return benchmath.AssumeNothing.Summary(benchmath.NewSample(values, &benchmath.DefaultThresholds), 0.95)
}

// interleave times two things by turns, each going first half the time.
func interleave(workload, mode string, pairs int, base, other func() (time.Duration, error)) (row, error) {
	return interleaveUntil(time.Time{}, workload, mode, pairs, base, other)
}

// interleaveUntil stops early at a deadline, unless that is zero.
func interleaveUntil(end time.Time, workload, mode string, pairs int, base, other func() (time.Duration, error)) (row, error) {
	fmt.Fprintf(os.Stderr, "%s, %s\n", workload, mode)
	var times [2][]float64
	var ratios []float64
	for i := 0; i < pairs && (i < leastPairs || end.IsZero() || time.Now().Before(end)); i++ {
		for _, which := range []int{i % 2, 1 - i%2} {
			elapsed, err := [2]func() (time.Duration, error){base, other}[which]()
			if err != nil {
				return row{}, err
			}
			times[which] = append(times[which], elapsed.Seconds())
		}
		ratios = append(ratios, times[1][i]/times[0][i])
	}
	return row{workload, mode, len(ratios), median(times[0]).Center, median(times[1]).Center, median(ratios), math.NaN(), math.NaN()}, nil
}

func (s settings) share(fewer int) int { return (s.pairs + fewer - 1) / fewer }

// compare measures a workload in every mode.
func (s settings) compare(ctx context.Context, w workload) ([]row, error) {
	var plain, probed, listened, empty *contender
	for _, c := range []struct {
		to       **contender
		probes   bool
		listener *listener
	}{{&plain, false, nil}, {&probed, true, nil}, {&listened, false, &listener{every: 1}}, {&empty, false, &listener{every: never}}} {
		var err error
		if *c.to, err = s.compile(ctx, w, c.probes, c.listener); err != nil {
			return nil, err
		}
		defer (*c.to).close()
	}
	if _, err := listened.try(0, 0); err != nil {
		return nil, err
	}
	truth := float64(listened.listener.total)
	allowed := &budget{end: s.end}
	for _, m := range s.chosenModes() {
		allowed.shares += m.shares()
	}
	if s.hasWzprof(w) {
		allowed.shares += len(wzprofModes)
	}
	var rows []row
	for _, m := range s.chosenModes() {
		c := probed
		if m.every == never {
			c = empty
		} else if m.every > 0 {
			c, listened.listener.every = listened, m.every
		}
		if m.every == 0 || truth > 0 {
			r, err := s.compareMode(allowed.take(m.shares()), m, plain, c, truth)
			if err != nil {
				return nil, err
			}
			rows = append(rows, r)
		}
	}
	if name := "exact-over-listener"; s.modes.MatchString(name) && truth > 0 && s.end.IsZero() {
		listened.listener.every = 1
		r, err := interleave(w.name, name, s.share(slow/3), listened.timer(0), probed.timer(sampler.Exact))
		if err != nil {
			return nil, err
		}
		rows = append(rows, r)
	}
	wzprof, err := s.compareWzprof(plain, allowed)
	return append(rows, wzprof...), err
}

func (s settings) compareMode(end time.Time, m mode, plain, c *contender, truth float64) (row, error) {
	var memory [2][]float64
	var squares float64
	r, err := interleaveUntil(end, c.name, m.name, s.share(m.fewer), func() (time.Duration, error) {
		t, err := plain.try(0, 0)
		memory[0] = append(memory[0], float64(t.memory))
		return t.elapsed, err
	}, func() (time.Duration, error) {
		t, err := c.try(m.interval, uint64(len(memory[1])))
		memory[1] = append(memory[1], float64(t.memory))
		total := math.NaN()
		if err == nil && t.recording != nil {
			p, err := t.recording.Snapshot(sampler.Query{})
			if err != nil {
				return 0, err
			}
			total = p.Root.Total().Bytes
		} else if m.every > 0 {
			total = float64(c.listener.total)
		}
		squares += (total/truth - 1) * (total/truth - 1)
		return t.elapsed, err
	})
	if err == nil {
		r.memory, r.err = median(memory[1]).Center-median(memory[0]).Center, math.Sqrt(squares/float64(r.pairs))
	}
	return r, err
}
