//go:build !unix

package node

// New refuses these systems, so none of this is called.

func readNow(uintptr, []byte) int { return 0 }

func alive(int64) bool { return false }

// InForeground reports whether Ctrl-C at this process's terminal reaches its children too.
func InForeground() bool { return true }
