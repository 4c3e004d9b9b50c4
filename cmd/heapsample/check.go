package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/heapsample/heapsample/internal/bytesize"
	"github.com/heapsample/heapsample/internal/report"
	"github.com/heapsample/heapsample/tree"
)

const exitOverBudget = 1

var checkVerb = verb{
	name:     "check",
	operands: "FILE",
	summary:  "Exit 1 if a profile is over a budget by more than its noise",
	example:  "heapsample check app.heapprofile --baseline main.heapprofile --max-growth 5%",
	setup: func(flags *pflag.FlagSet) func(console, []string) error {
		var o checkOptions
		flags.Var(&o.max, "max", "the most that the heap may hold, as in 50M")
		flags.StringVar(&o.baseline, "baseline", "", "compare with the profile in `FILE`")
		flags.Var(&o.growth, "max-growth", "the most that the heap may exceed the baseline by, as in 5% or 2M (default 0%)")
		return func(c console, paths []string) error {
			o.hasMax = flags.Changed("max")
			switch {
			case len(paths) != 1:
				return errors.New("check takes one profile; to add several up, use \"heapsample convert\" first")
			case o.baseline == "" && (flags.Changed("max-growth") || flags.Changed("baseline")):
				return errors.New("there is no baseline to measure growth from; pass --baseline FILE")
			case o.baseline == "" && !o.hasMax:
				return errors.New("there is nothing to check against; pass --max SIZE or --baseline FILE")
			}
			return buffered(c.out, func(w io.Writer) error { return o.check(c, w, paths[0]) })
		}
	},
}

type checkOptions struct {
	max      sizeFlag
	hasMax   bool
	baseline string
	growth   growthFlag
}

func (o checkOptions) check(c console, w io.Writer, path string) error {
	var p *tree.Profile
	var verdicts []report.Verdict
	var doubts []string
	if o.baseline == "" {
		var err error
		if p, err = readMerged(c, []string{path}); err != nil {
			return err
		}
	} else {
		both, err := readCompared(c, o.baseline, path)
		if err != nil {
			return err
		}
		p, doubts = both.After, slices.Concat(both.Before.Warnings, both.Diff.Warnings)
		verdicts = append(verdicts, report.Growth("--max-growth "+o.growth.name(), both, o.growth.fraction, o.growth.bytes))
		fmt.Fprintln(w, "baseline ", report.Heading(both.Before))
	}
	if o.hasMax {
		verdict, err := report.Budget("--max "+bytesize.Format(float64(o.max)), p, int64(o.max))
		if err != nil {
			return err
		}
		verdicts = append(verdicts, verdict)
	}
	fmt.Fprintln(w, "profile  ", report.Heading(p))
	for _, verdict := range verdicts {
		fmt.Fprintln(w)
		verdict.WriteText(w)
	}
	if slices.ContainsFunc(verdicts, report.Verdict.Failed) {
		return exitCode(exitOverBudget)
	}

	// A pass says what it is worth next to the verdict, where a reader of a CI log looks.
	doubts = append(doubts, p.Warnings...)
	if slices.ContainsFunc(verdicts, report.Verdict.Blind) {
		doubts = append(doubts, "there are too few samples for this limit: a heap of twice the size could pass")
	}
	if p.Failure != nil {
		doubts = append(doubts, "the program was refused memory, so it may have needed more than this")
	}
	if len(doubts) > 0 {
		fmt.Fprintln(w, "\nThis pass is doubtful:")
	}
	for _, doubt := range slices.Compact(slices.Sorted(slices.Values(doubts))) {
		fmt.Fprintln(w, " ", report.Text(doubt))
	}
	return nil
}

// A growthFlag is a percentage or a size.
type growthFlag struct {
	text     string
	fraction float64
	bytes    int64
}

func (g *growthFlag) Type() string   { return "amount" }
func (g *growthFlag) String() string { return g.text }

func (g *growthFlag) name() string {
	if g.text == "" {
		return "0%"
	}
	return g.text
}

func (g *growthFlag) Set(text string) (err error) {
	*g = growthFlag{text: strings.TrimSpace(text)}
	number, isPercent := strings.CutSuffix(g.text, "%")
	value, notNumber := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch {
	case isPercent && notNumber == nil && value >= 0 && value <= 1e6:
		g.fraction = value / 100
	case isPercent:
		err = errors.New("give a percentage of 0 or more, as in 5% or 0.5%")
	case notNumber == nil && value > 0:
		err = fmt.Errorf("that could be a share or a size; write %s%% or %sB", number, number)
	default:
		g.bytes, err = bytesize.Parse(text)
	}
	return err
}
