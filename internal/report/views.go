package report

import (
	"cmp"

	"github.com/heapsample/heapsample/tree"
)

// views has the words for each view. A file may name one that is not here, and is
// read all the same.
var views = map[tree.View]struct {
	// phrase follows an amount, and meaning says what the view counts.
	phrase, meaning string
}{
	tree.Live:        {"live", "blocks allocated and not yet freed"},
	tree.Peak:        {"live at the peak", "blocks that were live when the heap was largest"},
	tree.Total:       {"allocated in all", "every block allocated, freed or not"},
	tree.Growth:      {"added to linear memory", "bytes added to linear memory by memory.grow"},
	tree.OutOfMemory: {"live when the request failed", "blocks that were live when a request failed"},
	tree.Pinned:      {"free but pinned", "free space, charged to the blocks that border it"},
	"temporary":      {"freed almost at once", "blocks that were freed almost at once"},
}

// Meaning says what a view counts. It is empty for one that is not known.
func Meaning(view tree.View) string { return views[view].meaning }

func viewPhrase(view tree.View) string {
	return cmp.Or(views[cmp.Or(view, tree.Live)].phrase, "in the "+Text(string(view))+" view")
}
