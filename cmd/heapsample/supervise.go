package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/heapsample/heapsample/internal/host"
	"github.com/heapsample/heapsample/internal/report"
	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/tree"
)

const (
	exitTrap   = 134
	exitSignal = 128 // plus the signal's number
)

// notify returns a channel for some signals, or for none.
func notify(signals ...os.Signal) (received chan os.Signal, stop func()) {
	received = make(chan os.Signal, 1)
	if len(signals) > 0 {
		signal.Notify(received, signals...)
	}
	return received, func() { signal.Stop(received) }
}

// notifyEndings is notify for the signals that end a run.
func notifyEndings() (received chan os.Signal, stop func()) {
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		endings = append(endings, syscall.SIGHUP)
	}
	return notify(endings...)
}

// supervise runs the guest, writes snapshots meanwhile and profiles at the end,
// and returns the exit code. After a signal the guest is not stopped, which cannot
// be done for free: the recording is.
func (r *run) supervise(ctx context.Context, requests <-chan os.Signal) (int, error) {
	signals, stopSignals := notifyEndings()
	defer stopSignals()
	var ticks <-chan time.Time
	if r.every > 0 {
		ticker := time.NewTicker(r.every)
		defer ticker.Stop()
		ticks = ticker.C
	}
	var ending host.Ending
	done := make(chan error, 1)
	go func() {
		var err error
		if ending, err = r.host.Run(ctx); err == nil && ending.Trap == nil {
			r.collectGarbage(ctx)
		}
		done <- err
	}()
	for {
		select {
		case <-ticks:
			r.writeSnapshot()
		case <-requests:
			r.writeSnapshot()
		case received := <-signals:
			r.collector.Halt()
			r.say("stopped by a signal (%s)", received)
			return exitSignal + int(received.(syscall.Signal)), r.finish()
		case err := <-done:
			if err != nil {
				return 0, fmt.Errorf("%s: %w", r.path, err)
			}
			return r.announce(ending), r.finish()
		}
	}
}

// collectGarbage brings the live view of a guest with a collector up to date. If
// that fails, the profile says that it is as of the last collection.
func (r *run) collectGarbage(ctx context.Context) {
	if main := r.host.Main(); main != nil && (slices.Contains(r.views, tree.Live) || slices.Contains(r.views, tree.Peak) || r.inspect.on()) {
		if err := r.profiler.Collect(ctx, main); err != nil && !errors.Is(err, sampler.ErrClosed) {
			r.warn(err.Error())
		}
	}
}

// announce says how the guest ended, and returns its exit code.
func (r *run) announce(ending host.Ending) int {
	if len(ending.Results) > 0 {
		r.say("%s returned %s", report.Text(r.invoke), strings.Join(ending.Results, ", "))
	}
	if ending.Trap == nil {
		return int(ending.Code)
	}
	const mostLines = 12
	lines := strings.Split(strings.Replace(ending.Trap.Error(), " (recovered by wazero)", "", 1), "\n")
	r.say("the guest trapped: %s", report.Text(strings.TrimPrefix(lines[0], "wasm error: ")))
	for _, line := range lines[1:min(len(lines), mostLines)] {
		if frame, ok := strings.CutPrefix(line, "\t"); ok && !strings.HasPrefix(frame, "heapsample:") {
			fmt.Fprintln(r.err, "  at", report.Text(strings.TrimPrefix(frame, ".")))
		}
	}
	return exitTrap
}
