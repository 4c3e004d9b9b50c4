package main

import (
	"bytes"
	"cmp"
	"errors"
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
// modes. Its wazero is older and slower, as its row with no profile shows.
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
	with := func(flags []string) func() (time.Duration, error) {
		return func() (time.Duration, error) {
			return timeWzprof(scratch, slices.Concat(mount, flags, []string{module}, w.args))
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
	return absent == nil && w.forWzprof
}

// timeWzprof times what lies between two lines of wzprof's log. So as in the other modes, neither
// compiling nor writing the file counts. Instantiating the guest does, and naming its frames.
func timeWzprof(folder string, args []string) (time.Duration, error) {
	var log wzprofLog
	var stderr bytes.Buffer
	command := exec.Command("wzprof", append([]string{"-verbose"}, args...)...)
	command.Dir, command.Stdout, command.Stderr = folder, &log, &stderr
	if err := command.Run(); err != nil {
		return 0, fmt.Errorf("wzprof: %w: %.200s; its commit f6ad619 is known to work, or take it off PATH", err, &stderr)
	}
	if log.start.IsZero() {
		return 0, errors.New("wzprof did not log the guest's start; its commit f6ad619 does, or take it off PATH")
	}
	return cmp.Or(log.end, time.Now()).Sub(log.start), nil
}

// A wzprofLog notes when the guest starts, and when it has ended if there is a profile to write.
type wzprofLog struct{ start, end time.Time }

func (l *wzprofLog) Write(lines []byte) (int, error) {
	if bytes.Contains(lines, []byte("instantiating guest module")) {
		l.start = time.Now()
	}
	if bytes.Contains(lines, []byte("writing guest memory profile")) {
		l.end = time.Now()
	}
	return len(lines), nil
}
