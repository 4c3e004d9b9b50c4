package symbol

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// maxMangled bounds the names that are demangled, and with it the demangler's
// recursion. Results are cut at the same length.
const (
	maxMangledBits = 14
	maxMangled     = 1 << maxMangledBits
)

var (
	// rustHash ends a legacy Rust name that a linker has demangled.
	rustHash = regexp.MustCompile(`::h[0-9a-f]{16}(\.[.\w]+| \(\.[.\w]+\))?$`)
	// rustCrate is the disambiguator that wasm-bindgen leaves after a crate's name.
	rustCrate  = regexp.MustCompile(`(\w)\[[0-9a-f]{12,16}\]`)
	rustEscape = regexp.MustCompile(`(^_|::_)?\$(SP|BP|RF|LT|GT|LP|RP|C|u[0-9a-f]{2,6})\$`)
	abiTag     = regexp.MustCompile(`\[abi:\w+\]`)
	// byteEscape is how wasm-opt writes the punctuation of a name.
	byteEscape = regexp.MustCompile(`\\[0-7][0-9a-f]`)

	rustEscapes = map[string]string{"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}
)

// Demangle returns the readable form of a C++ or Rust name, without hashes and
// ABI tags. It also finishes names that a linker has demangled halfway. Any
// other name comes back unchanged.
func Demangle(name string) string {
	if len(name) > maxMangled {
		return name
	}
	if strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R") {
		name = demangled(name)
	}
	if strings.Contains(name, `\`) {
		name = byteEscape.ReplaceAllStringFunc(name, func(escape string) string { return character(escape[1:]) })
	}
	if strings.Contains(name, "[") {
		name = rustCrate.ReplaceAllString(abiTag.ReplaceAllString(name, ""), "$1")
	}
	if strings.Contains(name, "::h") {
		if at := rustHash.FindStringIndex(name); at != nil && at[0] > 0 {
			name = unescapeRust(name[:at[0]])
		}
	}
	return name
}

func demangled(name string) (readable string) {
	defer func() {
		if recover() != nil || readable == "" {
			readable = name
		}
	}()
	options := []demangle.Option{demangle.NoClones, demangle.MaxLength(maxMangledBits)}
	if !strings.HasPrefix(name, "_R") {
		// The style of wasm-ld, so that a name reads the same from either source.
		options = append(options, demangle.LLVMStyle)
	}
	return demangle.Filter(name, options...)
}

// unescapeRust undoes the legacy mangling of punctuation.
func unescapeRust(name string) string {
	if !strings.Contains(name, "$") {
		return name
	}
	return rustEscape.ReplaceAllStringFunc(strings.ReplaceAll(name, "..", "::"), func(escape string) string {
		before, code, _ := strings.Cut(escape[:len(escape)-1], "$")
		before = strings.TrimSuffix(before, "_")
		if text, ok := rustEscapes[code]; ok {
			return before + text
		}
		return before + character(code[1:])
	})
}

// character returns the character that has a hexadecimal code.
func character(code string) string {
	n, _ := strconv.ParseInt(code, 16, 32) // the patterns admit nothing else
	return string(rune(n))
}
