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
		flags.BoolVar(&o.strict, "strict", false, "fail a pass that is doubtful")
		flags.Var(&o.hide, "hide", hideUsage)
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
	strict   bool
	hide     patternFlag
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
		p = o.hide.hidden(p)
	} else {
		both, err := readCompared(c, o.baseline, path, o.hide)
		if err != nil {
			return err
		}
		p, doubts = both.After, slices.Concat(both.Before.Warnings, both.Diff.Warnings)
		verdicts = append(verdicts, report.Growth("--max-growth "+o.growth.name(), both, o.growth.fraction, o.growth.bytes))
		fmt.Fprintln(w, "baseline ", report.WithExcess(report.Heading(both.Before), both.Before))
	}
	if o.hasMax {
		verdict, err := report.Budget("--max "+bytesize.Format(float64(o.max)), p, int64(o.max))
		if err != nil {
			return err
		}
		verdicts = append(verdicts, verdict)
	}
	fmt.Fprintln(w, "profile  ", report.WithExcess(report.Heading(p), p))
	if sawNoInstance(p) {
		fmt.Fprintln(w, "\nFAIL: the profile saw no instance, so nothing was measured; check that the run loads the module")
		return exitCode(exitOverBudget)
	}
	for _, verdict := range verdicts {
		fmt.Fprintln(w)
		verdict.WriteText(w)
	}
	if slices.ContainsFunc(verdicts, report.Verdict.Failed) {
		return exitCode(exitOverBudget)
	}

	return o.doubt(w, p, verdicts, doubts)
}

// sawNoInstance goes by the warning, which is all that a file has to tell such a
// profile from that of a program with an empty heap.
func sawNoInstance(p *tree.Profile) bool {
	return p.Root.Total().Bytes == 0 && slices.ContainsFunc(p.Warnings, func(warning string) bool {
		return strings.HasPrefix(warning, "no instance was seen")
	})
}

// doubt says what a pass is worth next to the verdict, where a reader of a CI log looks.
func (o checkOptions) doubt(w io.Writer, p *tree.Profile, verdicts []report.Verdict, doubts []string) error {
	doubts = append(doubts, p.Warnings...)
	if slices.ContainsFunc(verdicts, report.Verdict.Blind) {
		doubts = append(doubts, "there are too few samples for this limit: a heap of twice the size could pass")
	}
	if p.Failure != nil {
		doubts = append(doubts, "the program was refused memory, so it may have needed more than this")
	}
	if len(doubts) == 0 {
		return nil
	}
	heading, result := "This pass is doubtful:", error(nil)
	if o.strict {
		heading, result = "FAIL: --strict: this pass is doubtful:", exitCode(exitOverBudget)
	}
	fmt.Fprintf(w, "\n%s\n", heading)
	for _, doubt := range slices.Compact(slices.Sorted(slices.Values(doubts))) {
		fmt.Fprintln(w, " ", report.Text(doubt))
	}
	return result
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
