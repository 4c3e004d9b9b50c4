//go:build unix

package main

import (
	"os"
	"syscall"
)

var snapshotSignals = []os.Signal{syscall.SIGUSR1}
