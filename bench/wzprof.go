package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// wzprofModes are no profile, its default, which records every 19th allocation and no free, and its
// exact profile of the live heap.
var wzprofModes = []struct {
	name  string
	flags []string
}{
	{"wzprof-off", nil},
	{"wzprof-19th", []string{"-memprofile", "heap.pprof"}},
	{"wzprof-all", []string{"-memprofile", "heap.pprof", "-inuse", "-sample", "1"}},
}

// compareWzprof sets wzprof, if it is on PATH, against the same unprofiled run as the other
// modes. It runs only commands. Its wazero is older and slower, as its row with no profile shows.
func (s settings) compareWzprof(plain *contender, allowed *budget) ([]row, error) {
	w := plain.workload
	if !s.hasWzprof(w) {
		return nil, nil
	}
	module, err := s.path(w.module)
	if err == nil {
		module, err = filepath.Abs(module)
	}
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "bench")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	var mount []string
	if w.folder != nil {
		dir, err := w.folder(scratch)
		if err != nil {
			return nil, err
		}
		mount = []string{"-mount", dir + ":/"}
	}
	// A run's time is the difference from one that has nothing to do, so that compiling cancels.
	with := func(flags []string) func() (time.Duration, error) {
		return func() (time.Duration, error) {
			command := slices.Concat(mount, flags, []string{module})
			idle, err := timeWzprof(scratch, slices.Concat(command, w.idle))
			if err != nil {
				return 0, err
			}
			busy, err := timeWzprof(scratch, slices.Concat(command, w.args))
			return busy - idle, err
		}
	}
	var rows []row
	for _, m := range wzprofModes {
		if s.modes.MatchString(m.name) {
			r, err := interleaveUntil(allowed.take(1), w.name, m.name, s.share(slow), plain.timer(0), with(m.flags))
			if err != nil {
				return nil, err
			}
			rows = append(rows, r)
		}
	}
	return rows, nil
}

func (settings) hasWzprof(w workload) bool {
	_, absent := exec.LookPath("wzprof")
	return absent == nil && w.idle != nil
}

func timeWzprof(folder string, args []string) (time.Duration, error) {
	command := exec.Command("wzprof", args...)
	command.Dir = folder
	start := time.Now()
	if output, err := command.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("wzprof: %w: %.200s; build it at commit f6ad619, or take it off PATH", err, output)
	}
	return time.Since(start), nil
}
