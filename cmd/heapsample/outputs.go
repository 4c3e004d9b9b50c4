package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/heapsample/heapsample/internal/atomicfile"
	"github.com/heapsample/heapsample/internal/report"
	"github.com/heapsample/heapsample/tree"
)

const profileExtension = ".heapprofile"

var timelineWriters = map[string]func(io.Writer, string, tree.Timeline) error{
	".svg":  report.TimelineSVG,
	".json": report.TimelineJSON,
}

// outputs names the files of a run.
type outputs struct {
	main, timeline string
	views          []tree.View
}

func newOutputs(f *runFlags, module string) (outputs, error) {
	o := outputs{
		main:     cmp.Or(f.output, strings.TrimSuffix(filepath.Base(module), ".wasm")+profileExtension),
		timeline: f.timeline, views: f.views,
	}
	if f.output == "-" {
		return o, fmt.Errorf("stdout belongs to the guest; give -o a file, such as app%s", profileExtension)
	}
	if o.timeline != "" && timelineWriters[filepath.Ext(o.timeline)] == nil {
		return o, fmt.Errorf("--timeline: cannot tell the format of %s; end the name in .svg or .json", o.timeline)
	}
	return o, nil
}

// path names a view's file. Snapshots count from 1; the final profile is 0.
func (o outputs) path(view tree.View, snapshot int) string {
	if view == o.views[0] && snapshot == 0 {
		return o.main
	}
	path := strings.TrimSuffix(o.main, profileExtension)
	if snapshot > 0 {
		path += fmt.Sprintf(".%03d", snapshot)
	}
	if view != o.views[0] {
		path += "." + string(view)
	}
	return path + profileExtension
}

// check refuses files that cannot be written, or must not be.
func (o outputs) check(module string) error {
	var paths []string
	for _, view := range o.views {
		paths = append(paths, o.path(view, 0))
	}
	if o.timeline != "" {
		if filepath.Clean(o.timeline) == filepath.Clean(o.main) {
			return fmt.Errorf("the profile and the timeline would both be %s; choose another path", o.main)
		}
		paths = append(paths, o.timeline)
	}
	input, _ := os.Stat(module)
	for _, path := range paths {
		if existing, err := os.Stat(path); err == nil && os.SameFile(existing, input) {
			return fmt.Errorf("cannot write %s: it is the module; choose another path", path)
		}
		if err := atomicfile.Check(path); err != nil {
			return err
		}
	}
	return nil
}
