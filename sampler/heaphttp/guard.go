package heaphttp

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// guard keeps web pages out. A page can reach a local port in two ways: openly,
// and then its Origin shows, or by pointing its own name at this machine, and then
// the Host does.
func guard(hosts []string, next http.Handler) http.Handler {
	hosts = slices.Clone(hosts)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case !ownHost(r, hosts):
			fail(w, refuse(http.StatusForbidden, "the host %.100q is not this server's; use localhost or its IP address", r.Host))
		case origin != "" && origin != "devtools://devtools":
			fail(w, refuse(http.StatusForbidden, "the origin %.100q may not read profiles; attach through chrome://inspect", origin))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func ownHost(r *http.Request, hosts []string) bool {
	name := (&url.URL{Host: r.Host}).Hostname()
	if strings.EqualFold(name, "localhost") || slices.ContainsFunc(hosts, func(h string) bool { return h == "*" || strings.EqualFold(h, name) }) {
		return true
	}
	ip, err := netip.ParseAddr(name)
	if err != nil || ip.IsUnspecified() {
		return false
	}
	// Behind address translation a server does not know its addresses. But a
	// request that came over loopback has no reason to name another.
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ip.IsLoopback() || (local != nil && !local.IP.IsLoopback())
}
