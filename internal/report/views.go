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
	// ownBytes says that the view charges each block its own size.
	ownBytes bool
}{
	tree.Live:        {"live", "blocks allocated and not yet freed", true},
	tree.Peak:        {"live at the peak", "blocks that were live when the heap was largest", true},
	tree.Total:       {"allocated in all", "every block allocated, freed or not", true},
	tree.Growth:      {"added to linear memory", "bytes added to linear memory by memory.grow", true},
	tree.OutOfMemory: {"live when the request failed", "blocks that were live when a request failed", true},
	tree.Pinned:      {"free but pinned", "free space, charged to the blocks that border it", false},
	"temporary":      {"freed almost at once", "blocks that were freed almost at once", true},
}

// Meaning says what a view counts. It is empty for one that is not known.
func Meaning(view tree.View) string { return views[view].meaning }

// ViewPhrase follows an amount, as in "3 MiB live at the peak".
func ViewPhrase(view tree.View) string {
	return cmp.Or(views[cmp.Or(view, tree.Live)].phrase, "in the "+Text(string(view))+" view")
}
