package corpus

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

// GoHeap builds testdata/collected/goheap with those flags, and returns the module's
// path. It uses the go command named by HEAPSAMPLE_GO, if that is set. Short runs skip the test.
func GoHeap(t testing.TB, flags ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("compiling a Go guest is slow under the race detector")
	}
	_, self, _, _ := runtime.Caller(0)
	path := filepath.Join(t.TempDir(), "goheap.wasm")
	cmd := exec.Command(cmp.Or(os.Getenv("HEAPSAMPLE_GO"), "go"), slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, flags)...)
	cmd.Dir = filepath.Join(filepath.Dir(self), "..", "..", "testdata", "collected", "goheap")
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "GOROOT=", "GOFLAGS=")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return path
}
