package tree_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heapsample/heapsample/tree"
)

// ofModule has 10 bytes in each function. One written as module!name states its module.
func ofModule(name, build string, functions ...string) *tree.Profile {
	var b tree.Builder
	for _, function := range functions {
		f := tree.Frame{Name: function}
		if module, name, ok := strings.Cut(function, "!"); ok {
			f = tree.Frame{Name: name, Module: module}
		}
		b.Add(tree.Sample{Node: b.Node([]tree.Frame{f}), Estimate: exact(10)})
	}
	p := b.Profile()
	p.View, p.Interval, p.Module, p.Build = tree.Live, 1, name, build
	return p
}

func merged(t *testing.T, profiles ...*tree.Profile) *tree.Profile {
	t.Helper()
	sum, err := tree.Merge(profiles...)
	if err != nil {
		t.Fatal(err)
	}
	return sum
}

const twenty = "wasm-function[20]"

func TestMergeKeepsModulesApart(t *testing.T) {
	stripped := func(name, build string) *tree.Profile { return ofModule(name, build, twenty, "main") }
	for name, c := range map[string]struct {
		profiles []*tree.Profile
		want     map[string]float64
	}{
		"names alone":   {[]*tree.Profile{stripped("a", ""), stripped("b", "")}, map[string]float64{"a!" + twenty: 10, "b!" + twenty: 10, "!main": 20}},
		"one name":      {[]*tree.Profile{stripped("a", ""), stripped("a", "1")}, map[string]float64{"!" + twenty: 20, "!main": 20}},
		"two builds":    {[]*tree.Profile{stripped("a", "1"), stripped("a", "2"), stripped("a", "1")}, map[string]float64{"a@1!" + twenty: 20, "a@2!" + twenty: 10, "!main": 30}},
		"no names":      {[]*tree.Profile{stripped("", "1"), stripped("", "2")}, map[string]float64{"@1!" + twenty: 10, "@2!" + twenty: 10, "!main": 20}},
		"renamed":       {[]*tree.Profile{stripped("a", "1"), stripped("b", "1")}, map[string]float64{"!" + twenty: 20, "!main": 20}},
		"sum and build": {[]*tree.Profile{merged(t, stripped("a", "1"), stripped("b", "3")), stripped("a", "2")}, map[string]float64{"a@1!" + twenty: 10, "a@2!" + twenty: 10, "b!" + twenty: 10, "!main": 30}},
		"sum of builds and one of them": {
			[]*tree.Profile{merged(t, stripped("a", "1"), stripped("a", "2")), stripped("a", "2")},
			map[string]float64{"a@1!" + twenty: 10, "a@2!" + twenty: 20, "!main": 30},
		},
		"group and member": {
			[]*tree.Profile{ofModule("a, b", "", "a!leak", "b!leak", "host"), ofModule("a", "", "leak", "host")},
			map[string]float64{"a!leak": 20, "b!leak": 10, "!host": 20},
		},
	} {
		got := map[string]float64{}
		for _, f := range merged(t, c.profiles...).Rank() {
			got[f.Module+"!"+f.Name] += f.Self.Bytes
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestMergeLabelsModulesAndKeepsTheBuild(t *testing.T) {
	a, b := ofModule("a", "1", "f"), ofModule("b", "2", "f")
	if sum := merged(t, a, b); sum.Build != "" || fmt.Sprint(sum.Samples[0].Labels, sum.Samples[1].Labels) != "map[module:a] map[module:b]" {
		t.Errorf("two modules gave %+v", sum)
	}
	if sum := merged(t, a, a); sum.Build != "1" || sum.Samples[0].Labels != nil {
		t.Errorf("one module gave %+v", sum)
	}
}

func TestCompareAcrossModules(t *testing.T) {
	inV8 := func(urls ...string) *tree.Profile {
		var b tree.Builder
		for _, url := range urls {
			b.Add(tree.Sample{Node: b.Node([]tree.Frame{{Name: "$func20", File: url}}), Estimate: exact(10)})
		}
		return b.Profile()
	}
	for name, c := range map[string]struct {
		before, after *tree.Profile
		want, warning string
	}{
		"one build":      {ofModule("a", "1", twenty), ofModule("b", "1", twenty), "!" + twenty + " +0", ""},
		"unknown builds": {ofModule("a", "", twenty), ofModule("a", "1", twenty), "!" + twenty + " +0", "matched by index"},
		"names alone":    {ofModule("a", "", twenty, "f"), ofModule("b", "", twenty, "f"), "b!" + twenty + " +10, !f +0, a!" + twenty + " -10", "not matched"},
		"two builds":     {ofModule("a", "1", twenty, "f"), ofModule("a", "2", twenty, "f"), "a@2!" + twenty + " +10, !f +0, a@1!" + twenty + " -10", "not matched"},
		"groups of one":  {ofModule("a", "1", "a!"+twenty), ofModule("a", "2", "a!"+twenty), "a@2!" + twenty + " +10, a@1!" + twenty + " -10", "not matched"},
		"named builds":   {ofModule("old", "1", "f"), ofModule("new", "2", "f"), "!f +0", ""},
		"groups":         {ofModule("", "", "a!f", "b!g"), ofModule("", "", "a!g", "b!f", "a!f"), "a!g +10, b!f +10, a!f +0, b!g -10", ""},
		"moved":          {ofModule("", "", "a!f", "b!g"), ofModule("", "", "a!g", "b!f"), "a!g +10, b!f +10, a!f -10, b!g -10", ""},
		"renamed member": {ofModule("", "", "a1!f", "b!g"), ofModule("", "", "a2!f", "b!g"), "a2!f +0, b!g +0", ""},
		"joined":         {ofModule("a", "", "f", "host"), ofModule("a, b", "", "a!f", "b!f", "host"), "b!f +10, a!f +0, !host +0", ""},
		"V8":             {inV8("wasm://wasm/01"), inV8("wasm://wasm/01", "wasm://wasm/02"), "!$func20 +10, !$func20 +0", "matched by index"},
	} {
		diff := compare(t, c.before, c.after)
		var rows []string
		for _, f := range diff.Functions {
			rows = append(rows, fmt.Sprintf("%s!%s %+g", f.Module, f.Name, f.Self.Net().Bytes))
		}
		warnings := strings.Join(diff.Warnings, "\n")
		if got := strings.Join(rows, ", "); got != c.want || !strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
			t.Errorf("%s: got %s with warnings %q, want %s and %q", name, got, warnings, c.want, c.warning)
		}
	}
}
