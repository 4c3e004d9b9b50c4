package report

import (
	"strings"

	"github.com/heapsample/heapsample/tree"
)

// hostCallers says, for wasm functions, which script or host code led to most of
// their own bytes: a leak in a library is often its caller's. It names a few frames,
// innermost first, since the first is often glue. A function that no such code called
// is left out, as are all in a profile whose frames do not state their modules.
func hostCallers(root *tree.Node, functions []tree.Frame) map[tree.Frame]string {
	const mostFrames = 3
	// A hostCall is a frame outside wasm, and the next such frame above it.
	type hostCall struct {
		frame tree.Frame
		above *hostCall
	}
	bytes, heaviest := map[tree.Frame]map[*hostCall]float64{}, map[tree.Frame]*hostCall{}
	for _, f := range functions {
		if f.Module != "" {
			bytes[f] = map[*hostCall]float64{}
		}
	}
	if len(bytes) == 0 {
		return nil
	}
	nearest := []*hostCall{nil} // for each node of the path
	root.Walk(func(path []*tree.Node) {
		depth := len(path) - 1
		if depth == 0 {
			return
		}
		n, call := path[depth], nearest[depth-1]
		if n.Module == "" && n.File != "" {
			call = &hostCall{n.Frame, call}
		}
		nearest = append(nearest[:depth], call)
		if byCall := bytes[n.Frame]; byCall != nil && n.Self.Bytes > 0 {
			byCall[call] += n.Self.Bytes
			if byCall[call] >= byCall[heaviest[n.Frame]] {
				heaviest[n.Frame] = call
			}
		}
	})
	callers := map[tree.Frame]string{}
	for f, call := range heaviest {
		var frames []string
		for ; call != nil && len(frames) < mostFrames; call = call.above {
			frames = append(frames, located(call.frame))
		}
		if len(frames) > 0 {
			callers[f] = "  most from " + strings.Join(frames, " < ")
		}
	}
	return callers
}
