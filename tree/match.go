package tree

import (
	"regexp"
	"strings"
)

// What a compiler adds to a name that differs from build to build: Rust's hash,
// and LLVM's mark for a function made visible by link-time optimisation.
var buildSuffix = regexp.MustCompile(`(::h[0-9a-f]{16})?(\.llvm\.\d+| \(\.llvm\.\d+\))?$`)

// The names that tools give to a function that has only an index.
var indexName = regexp.MustCompile(`^(wasm-function\[\d+\]|\$?func\[?\d+\]?|#\d+)$`)

// matchFunctions returns a renaming under which a function has one frame in both
// profiles: its frame in after, if it is there.
func matchFunctions(before, after *Profile) (rename func(Frame) Frame, warnings []string) {
	type identity struct{ name, file string }
	sides := []map[Frame]bool{frameSet(before), frameSet(after)}
	identities := map[Frame]identity{}
	ambiguous := map[string]bool{"": true} // JavaScript's anonymous functions
	for _, frames := range sides {
		fileOf := map[string]string{}
		for f := range frames {
			id := identity{stableName(f.Name), stableFile(f.File)}
			if file, ok := fileOf[id.name]; ok && file != id.file {
				ambiguous[id.name] = true
			}
			identities[f], fileOf[id.name] = id, id.file
			if warnings == nil && indexName.MatchString(f.Name) {
				warnings = []string{"functions without names are matched by index, which is right only if both profiles are of the same build"}
			}
		}
	}
	for f, id := range identities {
		if !ambiguous[id.name] {
			identities[f] = identity{name: id.name}
		}
	}
	shown := map[identity]Frame{}
	for _, frames := range sides {
		seen := map[identity]bool{}
		for f := range frames {
			id := identities[f]
			if seen[id] {
				f = commonFrame(f, shown[id], id.name, id.file)
			}
			shown[id], seen[id] = f, true
		}
	}
	return func(f Frame) Frame { return shown[identities[f]] }, warnings
}

func stableName(name string) string {
	if !strings.Contains(name, "::h") && !strings.Contains(name, ".llvm.") {
		return name // the pattern is slow, and most names have neither
	}
	return buildSuffix.ReplaceAllString(name, "")
}

// stableFile drops the folders, and the numbers that V8 gives to a script with no
// url and to a wasm module.
func stableFile(file string) string {
	if strings.HasPrefix(file, "(script ") || strings.HasPrefix(file, "wasm://") {
		return ""
	}
	return file[strings.LastIndexAny(file, `/\`)+1:]
}

// commonFrame keeps only what is true of both a and b.
func commonFrame(a, b Frame, name, file string) Frame {
	if a.Name == b.Name {
		name = a.Name
	}
	if a.File == b.File {
		file = a.File
	}
	return Frame{Name: name, File: file}
}

func frameSet(p *Profile) map[Frame]bool {
	frames := map[Frame]bool{}
	p.Root.Walk(func(path []*Node) { frames[path[len(path)-1].Frame] = true })
	return frames
}
