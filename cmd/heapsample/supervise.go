package main

import (
	"errors"
	"os"
	"time"
)

// supervise runs the guest, writes snapshots meanwhile and profiles at the end,
// and returns the exit code.
func (r *run) supervise(signals *caught) (code int, err error) {
	endings, done := make(chan os.Signal, 1), make(chan struct{})
	go func() {
		defer close(done)
		code, err = r.guest.run(endings)
	}()
	go r.takeSnapshots(signals.snapshots, done)
	for {
		select {
		case received := <-signals.endings:
			signals.ended = true
			select {
			case endings <- received:
			default: // the guest has yet to take the one before
			}
		case <-done:
			if _, ok := errors.AsType[noProfile](err); ok {
				return code, err
			}
			return code, errors.Join(err, r.finish())
		}
	}
}

// takeSnapshots serves --every and SIGUSR1 until the guest has ended.
func (r *run) takeSnapshots(requests <-chan os.Signal, done <-chan struct{}) {
	var ticks <-chan time.Time
	if r.every > 0 {
		ticker := time.NewTicker(r.every)
		defer ticker.Stop()
		ticks = ticker.C
	}
	for {
		select {
		case <-ticks:
		case <-requests:
		case <-done:
			return
		}
		r.snapshot("")
	}
}
