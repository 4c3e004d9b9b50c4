package report

import (
	"cmp"

	"github.com/heapsample/heapsample/tree"
)

// A viewWords has the words for a view.
type viewWords struct {
	view tree.View
	// phrase follows an amount, and meaning says what the view counts.
	phrase, meaning string
	// ownBytes says that the view charges each block its own size.
	ownBytes bool
}

// views are those that are known. A file may name another, and is read all the same.
var views = []viewWords{
	{tree.Live, "live", "blocks allocated and not yet freed", true},
	{tree.Peak, "live at the peak", "blocks that were live when the heap was largest", true},
	{tree.Total, "allocated in all", "every block allocated, freed or not", true},
	{tree.Growth, "added to linear memory", "bytes added to linear memory by memory.grow", true},
	{tree.OutOfMemory, "live when the request failed", "blocks that were live when a request failed", true},
	{tree.Pinned, "free but pinned", "free space, charged to the blocks that border it", false},
	{tree.Temporary, "freed almost at once", "blocks that were freed almost at once", true},
}

// Views lists the known views, the most used first.
func Views() (names []tree.View) {
	for _, words := range views {
		names = append(names, words.view)
	}
	return names
}

func wordsOf(view tree.View) viewWords {
	for _, words := range views {
		if words.view == view {
			return words
		}
	}
	return viewWords{}
}

// Meaning says what a view counts. It is empty for one that is not known.
func Meaning(view tree.View) string { return wordsOf(view).meaning }

// ViewPhrase follows an amount, as in "3 MiB live at the peak".
func ViewPhrase(view tree.View) string {
	return cmp.Or(wordsOf(cmp.Or(view, tree.Live)).phrase, "in the "+Text(string(view))+" view")
}
