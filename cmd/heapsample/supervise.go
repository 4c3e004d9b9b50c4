package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/heapsample/heapsample/internal/host"
	"github.com/heapsample/heapsample/internal/report"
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

// supervise runs the guest, writes snapshots meanwhile and profiles at the end,
// and returns the exit code. After a signal the guest is not stopped, which cannot
// be done for free: the recording is.
func (r *run) supervise(ctx context.Context, requests <-chan os.Signal) (int, error) {
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		endings = append(endings, syscall.SIGHUP)
	}
	signals, stopSignals := notify(endings...)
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
		ending, err = r.host.Run(ctx)
		done <- err
	}()
	for {
		select {
		case <-ticks:
			r.writeSnapshot()
		case <-requests:
			r.writeSnapshot()
		case received := <-signals:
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
