package heaphttp

import (
	"context"
	"net/http"
	"time"

	"github.com/heapsample/heapsample/sampler"
)

// collectionWait bounds the wait for a guest's safe moment, which an idle guest does
// not reach. It is a variable for the tests.
var collectionWait = 3 * time.Second

// collect asks for a garbage collection. It returns a warning if none was made.
func collect(ctx context.Context, recording *sampler.Recording) (warnings []string) {
	wait := collectionWait
	if server, ok := ctx.Value(http.ServerContextKey).(*http.Server); ok && server.WriteTimeout > 0 {
		wait = min(wait, server.WriteTimeout/2)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	switch err := recording.Collect(ctx); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return []string{"a guest did not collect its garbage within " + wait.String() + ", so some may show as live; it will when it next runs, so ask again then"}
	default:
		return []string{"a guest could not collect its garbage, so some may show as live: " + err.Error()}
	}
}
