package heaphttp

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

// These requests are handed straight to the handler, and go over no network.
func TestGuard(t *testing.T) {
	r := newRig(t, exact)
	const loopback, outer = "127.0.0.1", "192.0.2.1"
	for _, c := range []struct {
		arrivedAt, host, origin string
		hosts                   []string
		allowed                 bool
	}{
		{loopback, "127.0.0.1:8000", "", nil, true},
		{loopback, "[::1]:8000", "devtools://devtools", nil, true},
		{loopback, "LocalHost", "", nil, true},
		{loopback, "example.com:8000", "", nil, false},
		{loopback, "localhost.example.com", "", nil, false},
		{loopback, "127.0.0.1.example.com", "", nil, false},
		{loopback, "0.0.0.0:8000", "", nil, false},
		{loopback, "192.0.2.7", "", nil, false},
		{loopback, "", "", nil, false},
		{loopback, "localhost", "https://example.com", nil, false},
		{loopback, "localhost", "http://localhost:3000", nil, false},
		{loopback, "localhost", "null", nil, false},
		{outer, "192.0.2.7:8000", "", nil, true},
		{outer, "example.com", "", nil, false},
		{outer, "Example.com:8000", "", []string{"example.com"}, true},
		{outer, "example.org", "", []string{"example.com"}, false},
		{outer, "example.org", "", []string{"*"}, true},
		{outer, "example.org", "https://example.org", []string{"*"}, false},
	} {
		inspector := NewInspector(Target{Start: r.profiler.Start, Recording: r.recording}, Options{Hosts: c.hosts})
		try := func(h http.Handler, path string, allowed bool) {
			ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(c.arrivedAt)})
			request, w := httptest.NewRequestWithContext(ctx, "GET", path, nil), httptest.NewRecorder()
			if request.Host = c.host; c.origin != "" {
				request.Header.Set("Origin", c.origin)
			}
			if h.ServeHTTP(w, request); (w.Code != http.StatusForbidden) != allowed {
				t.Errorf("%+v: %T gave %s status %d", c, h, path, w.Code)
			}
		}
		for _, path := range []string{"/json/list", "/json/version", "/debug/pprof/heap", "/live.heapprofile", "/" + inspector.entries[0].id} {
			try(inspector, path, c.allowed)
		}
		try(Profiles(r.recording, Options{Hosts: c.hosts}), "/heap", c.allowed || c.hosts == nil)
	}
}
