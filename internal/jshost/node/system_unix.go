//go:build unix

package node

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// readNow reads without waiting. It returns 0 at the end and after an error, or nothingYet.
func readNow(descriptor uintptr, buffer []byte) int {
	for {
		n, err := unix.Read(int(descriptor), buffer)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return nothingYet
		case !errors.Is(err, unix.EINTR):
			return max(n, 0)
		}
	}
}

func alive(pid int64) bool { return pid > 0 && !errors.Is(unix.Kill(int(pid), 0), unix.ESRCH) }

// InForeground reports whether Ctrl-C at this process's terminal reaches it, and so its children too.
func InForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = terminal.Close() }() // it was only asked a question
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && group == own
}
