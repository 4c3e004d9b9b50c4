package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// compareWzprof times wzprof, if it is on PATH, with and without its memory
// profile. It runs only commands. Both times include compiling, which flatters it.
func (s settings) compareWzprof(w workload) ([]row, error) {
	const name = "wzprof"
	if _, absent := exec.LookPath(name); absent != nil || w.args == nil || !s.modes.MatchString(name) {
		return nil, nil
	}
	module, err := s.path(w.module)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "bench")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	dir, err := w.folder(scratch)
	if err != nil {
		return nil, err
	}
	with := func(flags ...string) func() (time.Duration, error) {
		return func() (time.Duration, error) {
			start := time.Now()
			args := slices.Concat([]string{"-mount", dir + ":/"}, flags, []string{module}, w.args)
			if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
				return 0, fmt.Errorf("%s: %w: %.200s", name, err, output)
			}
			return time.Since(start), nil
		}
	}
	r, err := interleave(w.name, name, s.share(slow), with(), with("-memprofile", filepath.Join(scratch, "heap.pprof")))
	if err != nil {
		fmt.Fprintln(os.Stderr, "left out:", err) // it does not know every toolchain
		return nil, nil
	}
	return []row{r}, nil
}
