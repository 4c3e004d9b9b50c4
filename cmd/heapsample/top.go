package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/heapsample/heapsample/internal/report"
	"github.com/heapsample/heapsample/tree"
)

var topVerb = verb{
	name:     "top",
	operands: "FILE...",
	summary:  "List the functions that hold the most memory",
	example:  "heapsample top --focus parse app.heapprofile",
	setup: func(flags *pflag.FlagSet) func(console, []string) error {
		o := topOptions{labels: labelFilter{}}
		flags.UintVarP(&o.limit, "limit", "n", 0, "show `N` rows, or all for 0 (default 20; 100 with --tree; all with --json)")
		flags.StringVar(&o.order, "sort", "self", "sort by `KEY`: "+strings.Join(report.Orders, ", "))
		flags.BoolVar(&o.nested, "tree", false, "show the call tree, from the top down")
		flags.StringVar(&o.by, "by", "", "list the values of the label `KEY`, such as thread or instance")
		flags.Var(&o.focus, "focus", "keep only the stacks with a function or file that matches")
		flags.Var(&o.ignore, "ignore", "drop the stacks with a function or file that matches")
		flags.Var(o.labels, "label", labelFilterUsage)
		flags.BoolVar(&o.units.Bytes, "bytes", false, "print sizes in full")
		flags.BoolVar(&o.json, "json", false, "print JSON")
		flags.BoolVar(&o.bench, "bench", false, "print each file as one run of a Go benchmark, for benchstat")
		return func(c console, paths []string) error {
			if err := o.settle(flags); err != nil {
				return err
			}
			return buffered(c.out, func(w io.Writer) error { return o.print(c, w, paths) })
		}
	},
}

type topOptions struct {
	limit               uint
	order, by           string
	nested, json, bench bool
	focus, ignore       patternFlag
	labels              labelFilter
	units               report.Units
}

// settle refuses flags that contradict each other, and picks the default limit.
func (o *topOptions) settle(flags *pflag.FlagSet) error {
	for _, group := range [][]string{{"bench", "tree", "by", "sort"}, {"bench", "json"}} {
		given := slices.DeleteFunc(group, func(name string) bool { return !flags.Changed(name) })
		if len(given) > 1 {
			return fmt.Errorf("--%s and --%s do not go together; choose one", given[0], given[1])
		}
	}
	if !slices.Contains(report.Orders, o.order) {
		return fmt.Errorf("cannot sort by %q; choose from %s", o.order, strings.Join(report.Orders, ", "))
	}
	switch {
	case flags.Changed("limit") || o.json:
	case o.nested:
		o.limit = 100
	default:
		o.limit = 20
	}
	return nil
}

func (o *topOptions) print(c console, w io.Writer, paths []string) error {
	limit := int(min(o.limit, 1<<30))
	if o.bench {
		profiles, err := readProfiles(c, paths)
		for i := 0; i < len(profiles) && err == nil; i++ {
			profiles[i], err = o.narrow(c, profiles[i])
		}
		if err == nil {
			report.WriteBench(w, profiles, limit)
		}
		return err
	}
	p, err := readMerged(c, paths)
	if err == nil && o.by != "" {
		err = requireLabel(p, o.by)
	}
	if err == nil {
		p, err = o.narrow(c, p)
	}
	if err != nil {
		return err
	}
	var table report.Top
	switch {
	case o.nested:
		table = report.Nested(p, limit)
	case o.by != "":
		table = report.ByLabel(p, o.by, limit)
	case o.order == "objects" && !report.HasCounts(p):
		return errors.New("V8's files count no objects; sort by self or total")
	default:
		table = report.Flat(p, o.order, limit)
	}
	if o.json {
		return table.WriteJSON(w)
	}
	table.WriteText(w, o.units)
	return nil
}

// narrow applies the filters, and says how much of the profile they kept.
func (o *topOptions) narrow(c console, whole *tree.Profile) (*tree.Profile, error) {
	p, err := o.labels.apply(whole)
	if err != nil {
		return nil, err
	}
	if o.focus.regexp != nil || o.ignore.regexp != nil {
		focused, ignored := o.focus.stacks(p), o.ignore.stacks(p)
		p = p.Filter(func(s tree.Sample) bool { return (o.focus.regexp == nil || focused[s.Node]) && !ignored[s.Node] })
	}
	if p != whole {
		fmt.Fprintf(c.err, "heapsample: the filters keep %s of %s\n", report.Amount(p.Root.Total()), report.Amount(whole.Root.Total()))
	}
	return p, nil
}

// A patternFlag is a regular expression. Given twice, it matches either.
type patternFlag struct{ regexp *regexp.Regexp }

func (f *patternFlag) Type() string { return "regexp" }

func (f *patternFlag) String() string {
	if f.regexp == nil {
		return ""
	}
	return f.regexp.String()
}

func (f *patternFlag) Set(text string) error {
	pattern, err := regexp.Compile(text)
	if err == nil && f.regexp != nil {
		pattern, err = regexp.Compile("(?:" + f.String() + ")|(?:" + text + ")")
	}
	f.regexp = pattern
	return err
}

// stacks returns the nodes that match, and all those below them.
func (f *patternFlag) stacks(p *tree.Profile) map[*tree.Node]bool {
	if f.regexp == nil {
		return nil
	}
	found, matches := map[*tree.Node]bool{}, map[tree.Frame]bool{}
	p.Root.Walk(func(path []*tree.Node) {
		last := len(path) - 1
		if last == 0 {
			return // every stack has the root
		}
		n := path[last]
		match, known := matches[n.Frame]
		if !known {
			match = f.regexp.MatchString(cmp.Or(n.Name, report.Name(n.Frame))) || n.File != "" && f.regexp.MatchString(n.File) || n.Module != "" && f.regexp.MatchString(n.Module)
			matches[n.Frame] = match
		}
		if match || found[path[last-1]] {
			found[n] = true
		}
	})
	return found
}
