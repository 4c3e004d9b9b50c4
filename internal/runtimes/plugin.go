package runtimes

import (
	"embed"
	"io/fs"

	"github.com/heapsample/heapsample/internal/ledger"
)

//go:embed agent
var agentFiles embed.FS

// PluginFiles returns the JavaScript agent's plug-in for the guests that PatchCollected patches.
func PluginFiles() fs.FS {
	files, _ := fs.Sub(agentFiles, "agent") // it fails only for a malformed name
	return files
}

// PluginData returns what that plug-in is told of a runtime, or nil if it is not for this one.
func (t Traits) PluginData() any {
	if t.Deaths != ledger.Collected {
		return nil
	}
	return map[string]bool{"ownStacks": t.Code != nil, "reentrant": t.Reentrant}
}
