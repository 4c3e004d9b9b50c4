package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/heapsample/heapsample/internal/atomicfile"
	"github.com/heapsample/heapsample/internal/report"
	"github.com/heapsample/heapsample/sampler/heapreport"
	"github.com/heapsample/heapsample/tree"
)

const profileExtension = ".heapprofile"

var timelineWriters = map[string]func(io.Writer, string, tree.Timeline) error{
	".svg":  heapreport.WriteTimeline,
	".json": report.TimelineJSON,
}

// outputs names the files of a run.
type outputs struct {
	main, timeline string
	views          []tree.View
}

func newOutputs(f *runFlags, name string) (outputs, error) {
	o := outputs{
		main:     cmp.Or(f.output, name+profileExtension),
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

// path names a view's file. The final profile is the snapshot with no name.
func (o outputs) path(view tree.View, snapshot string) string {
	if view == o.views[0] && snapshot == "" {
		return o.main
	}
	extension := profileExtension
	if isPage(o.main) {
		extension = pageExtension
	}
	path := strings.TrimSuffix(o.main, extension)
	if snapshot != "" {
		path += "." + fileNamePart(snapshot)
	}
	if view != o.views[0] {
		path += "." + string(view)
	}
	return path + extension
}

// fileNamePart makes a snapshot's name safe within a file's name: it cannot lead to
// another folder, nor stand for one of the final views.
func fileNamePart(name string) string {
	const longest = 48
	part := []rune(name)
	part = part[:min(len(part), longest)]
	for i, r := range part {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' {
			part[i] = '_'
		}
	}
	if slices.Contains(report.Views(), tree.View(strings.ToLower(name))) {
		return name + "_"
	}
	return string(part)
}

// namedPipe returns the first of the paths that is one, or "".
func namedPipe(paths ...string) string {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
			return path
		}
	}
	return ""
}

// check refuses files that cannot be written, or must not be.
func (o outputs) check(module string) error {
	var paths []string
	for _, view := range o.views {
		paths = append(paths, o.path(view, ""))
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
