package main

import (
	"bytes"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heapsample/heapsample/chromefmt"
	"github.com/heapsample/heapsample/tree"
)

const asCommand = "HEAPSAMPLE_TEST_AS_COMMAND"

var cacheHome string

// TestMain lets the test binary stand in for the command, so that tests see real
// exit codes and signals.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	var err error
	if cacheHome, err = os.MkdirTemp("", "heapsample-test"); err != nil {
		panic(err)
	}
	code := m.Run()
	_ = os.RemoveAll(cacheHome)
	os.Exit(code)
}

// command prepares heapsample to run in an empty folder.
func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1",
		"XDG_CACHE_HOME="+cacheHome, "HOME="+cacheHome, "LocalAppData="+cacheHome)
	return cmd
}

func fixture(name string) string {
	path, err := filepath.Abs("../../testdata/" + name + ".wasm")
	if err != nil {
		panic(err)
	}
	return path
}

// An outcome is a command that has ended.
type outcome struct {
	t                   *testing.T
	dir, stdout, stderr string
	code                int
}

func complete(t *testing.T, cmd *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return outcome{t, cmd.Dir, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// seededRun prepares "heapsample run". The seed is fixed, so that no test passes by
// luck; a seed among args overrides it.
func seededRun(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	return command(t, append([]string{"run", "--seed=1"}, args...)...)
}

// runGuest runs a guest and expects that exit code.
func runGuest(t *testing.T, code int, args ...string) outcome {
	t.Helper()
	return complete(t, seededRun(t, args...)).exited(code)
}

func (o outcome) exited(code int) outcome {
	o.t.Helper()
	if o.code != code {
		o.t.Fatalf("exit code %d, want %d\n%s%s", o.code, code, o.stdout, o.stderr)
	}
	return o
}

func (o outcome) says(words ...string) outcome {
	o.t.Helper()
	for _, w := range words {
		if !strings.Contains(o.stderr, w) {
			o.t.Errorf("stderr lacks %q:\n%s", w, o.stderr)
		}
	}
	return o
}

func (o outcome) file(name string) []byte {
	o.t.Helper()
	data, err := os.ReadFile(filepath.Join(o.dir, name))
	if err != nil {
		o.t.Fatalf("%v\n%s", err, o.stderr)
	}
	return data
}

func (o outcome) profile(stem string) *tree.Profile {
	o.t.Helper()
	p, err := chromefmt.Read(bytes.NewReader(o.file(stem + ".heapprofile")))
	if err != nil {
		o.t.Fatal(err)
	}
	return p
}

// heldBy returns each function's own bytes, without what libc's start-up takes.
func heldBy(p *tree.Profile) map[string]int64 {
	held := map[string]int64{}
	for _, f := range p.Rank() {
		if f.Self.Bytes > 0 && !strings.HasPrefix(f.Name, "__") && !strings.HasPrefix(f.Name, "internal_register") {
			held[f.Name] += int64(math.Round(f.Self.Bytes))
		}
	}
	return held
}

func TestHelpAndVersion(t *testing.T) {
	for _, v := range verbs {
		out := complete(t, command(t, v.name, "--help")).exited(0).stdout
		if !strings.Contains(out, "Example:\n  heapsample "+v.name) {
			t.Errorf("%s --help has no example:\n%s", v.name, out)
		}
	}
	if out := complete(t, command(t, "--version")).exited(0).stdout; !strings.HasPrefix(out, "heapsample ") {
		t.Errorf("--version printed %q", out)
	}
	complete(t, command(t)).exited(2).says("Usage")
	complete(t, command(t, "app.wasm")).exited(2).says("unknown command", "heapsample run app.wasm")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
