package heaphttp

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/sampler/wazeroheap"
)

var exact = sampler.Options{Interval: sampler.Exact, IncludeFreed: true}

// A rig is testdata/src/reactor.c under a profiler.
type rig struct {
	t         *testing.T
	runtime   wazero.Runtime
	profiler  *wazeroheap.Profiler
	recording *sampler.Recording
	plugin    api.Module
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T, options sampler.Options) *rig {
	t.Helper()
	wasm, err := os.ReadFile("../../testdata/reactor.wasm")
	ok(t, err)
	r := &rig{t: t, runtime: wazero.NewRuntime(t.Context())}
	r.profiler, err = wazeroheap.New(wasm, wazeroheap.Config{Name: "reactor.wasm"})
	ok(t, err)
	r.recording, err = r.profiler.Start(options)
	ok(t, err)
	t.Cleanup(func() { _, _ = r.profiler.Close(), r.runtime.Close(t.Context()) })
	r.plugin = r.instantiate("first")
	return r
}

func (r *rig) instantiate(name string) api.Module {
	plugin, err := r.runtime.InstantiateWithConfig(r.profiler.Context(r.t.Context()), r.profiler.Wasm(), wazero.NewModuleConfig().WithName(name))
	ok(r.t, err)
	return plugin
}

func (r *rig) call(name string, args ...uint64) {
	r.t.Helper()
	if _, err := r.plugin.ExportedFunction(name).Call(r.t.Context(), args...); err != nil {
		r.t.Error(err)
	}
}

func serve(t *testing.T, h http.Handler) (url string) {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// fetch returns the body of a reply that must have that status.
func fetch(t *testing.T, method, url string, status int) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	ok(t, err)
	reply, err := http.DefaultClient.Do(request)
	ok(t, err)
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	ok(t, err)
	if reply.StatusCode != status || reply.ContentLength != int64(len(body)) {
		t.Fatalf("%s: status %d and length %d, want %d and %d: %.200q", url, reply.StatusCode, reply.ContentLength, status, len(body), body)
	}
	return body
}
