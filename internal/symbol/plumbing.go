package symbol

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/heapsample/heapsample/tree"
)

// Plumbing reports whether a frame is library code that stands between a
// program's own code and the allocator. In doubt it says no.
func Plumbing(f tree.Frame) bool {
	switch {
	case libraryFile.MatchString(f.File):
		return true
	case goRuntimeFile.MatchString(f.File) && goLibrary.MatchString(f.Name):
		// Go's runtime defines some functions under the names of other packages.
		return true
	case strings.HasSuffix(f.File, ".zig"):
		// A Zig name starts with its file's name, which a program may use too.
		return false
	case cPlumbing.MatchString(f.Name), runtimePlumbing.MatchString(f.Name):
		return true
	}
	if name, ok := cppFunction(f.Name); ok {
		return cppPlumbing.MatchString(name) && !strings.HasPrefix(name, "std::__2::hash<")
	}
	return rustPlumbing(f.Name)
}

// A PlumbingMemo keeps the answers of Plumbing for one module, since a watcher asks at every
// event. The zero value is ready, and it is safe for concurrent use.
type PlumbingMemo struct{ answers sync.Map }

// Plumbing is the function of that name, worked out once for each name and file.
func (m *PlumbingMemo) Plumbing(f tree.Frame) bool {
	function := [2]string{f.Name, f.File}
	answer, known := m.answers.Load(function)
	if !known {
		answer = Plumbing(f)
		m.answers.Store(function, answer)
	}
	return answer.(bool)
}

var (
	libraryFile = regexp.MustCompile(`/c\+\+/v1/|/(rustc/\w+|rustc-[\d.]+|src/rust)/library/|/lib/(zig/)?std/.*\.zig$|` +
		`(^|/)(dlmalloc/src/malloc|dlmalloc|emmalloc)\.c$`)

	goRuntimeFile = regexp.MustCompile(`(^|/src/)(runtime|internal/runtime/\w+)/\w+\.(go|s)$`)
	goLibrary     = regexp.MustCompile(`^(internal|runtime|reflect|sync|time|os|syscall|maps|weak|unique|iter|crypto|net)[./]`)

	cPlumbing = regexp.MustCompile(`^(__|__libc_|dl|emmalloc_|emscripten_builtin_|mi_)?` +
		`(malloc|calloc|realloc|reallocarray|memalign|posix_memalign|aligned_alloc|valloc|sbrk|` +
		`strn?dup|wcsdup|v?asprintf|getline|getdelim)(\.command_export)?$|` +
		`^(internal_memalign|__cxa_allocate_exception|__wbindgen_(malloc|realloc)|cabi_realloc)$|` +
		`^(__rustc::)?__(rust|rdl|rg)_(alloc|alloc_zeroed|realloc)$`)

	runtimePlumbing = regexp.MustCompile(
		// Go and TinyGo
		`^(\(\*?)?runtime\.|^internal/(runtime/|bytealg\.|abi\.|task\.)|^\(\*?internal/task\.|` +
			// AssemblyScript, where other packages are under ~lib too
			`^~lib/(rt|util|array|arraybuffer|staticarray|typedarray|string|map|set|memory)/|` +
			// Mono's own GLib
			`^monoeg_|` +
			// Zig
			`^(mem\.Allocator|array_list|hash_map|array_hash_map|multi_array_list|segmented_list|priority_queue|` +
			`buf_map|buf_set|Io\.Writer\.Allocating|` +
			`heap\.(\w+Allocator|\w+_allocator|memory_pool))\.|^fmt\.allocPrint|^mem\.(concat|join)`)

	cppPlumbing = regexp.MustCompile(`^(std::|__gnu_cxx::|__cxxabiv1::|operator new|operator_new)`)

	// cppQualifiers may follow a function's parameters.
	cppQualifiers = regexp.MustCompile(`\)( const| volatile| &&?)*([._]\d+| \(\.[.\w]+\))?$`)
)

// cppFunction reports whether a name has a list of parameters, as only those of
// C++ do, and returns it without the result type that a template starts with.
func cppFunction(name string) (string, bool) {
	if !cppQualifiers.MatchString(name) {
		return "", false
	}
	const anonymous = "(anonymous namespace)"
	start, depth := 0, 0
	for i := 0; i < len(name); i++ {
		switch c, rest := name[i], name[i:]; {
		case strings.HasPrefix(rest, anonymous):
			i += len(anonymous) - 1
		case depth == 0 && strings.HasPrefix(rest, "operator") && (i == start || name[i-1] == ':'),
			depth == 0 && c == '(' && !strings.HasSuffix(strings.TrimSpace(name[:i]), "decltype"):
			return name[start:], true
		case c == '<' || c == '(':
			depth++
		case c == '>' || c == ')':
			depth--
		case c == ' ' && depth == 0:
			start = i + 1
		}
	}
	return name[start:], true
}

var rustLibraries = []string{"alloc", "core", "std", "hashbrown", "dlmalloc"}

// rustPlumbing judges a path, or a method of the form <Type as Trait>::name.
// That is the library's only if both the type and the trait are.
func rustPlumbing(name string) bool {
	impl, ok := strings.CutPrefix(name, "<")
	if !ok {
		return slices.Contains(rustLibraries, crateOf(name))
	}
	self, trait := splitImpl(impl)
	// A program may convert its own type into one of the library's.
	if strings.HasPrefix(trait, "core::convert::") || strings.HasPrefix(trait, "core::ops::") {
		if _, argument, _ := strings.Cut(trait, "<"); !libraryType(argument) {
			return false
		}
	}
	return libraryType(self) && (trait == "" || slices.Contains(rustLibraries, crateOf(trait)))
}

// splitImpl divides "Type as Trait>::name" at the outermost "as".
func splitImpl(impl string) (self, trait string) {
	depth := 0
	for i := 0; i < len(impl) && depth >= 0; i++ {
		switch {
		case impl[i] == '<':
			depth++
		case impl[i] == '>' && !strings.HasSuffix(impl[:i], "-"):
			depth--
		case depth == 0 && strings.HasPrefix(impl[i:], " as "):
			return impl[:i], impl[i+len(" as "):]
		}
	}
	return impl, ""
}

var (
	rustPath      = regexp.MustCompile(`^([\pL\d_]+)::`)
	rustReference = regexp.MustCompile(`^(&|\*|mut |const |dyn )+`)
)

func crateOf(path string) string {
	if match := rustPath.FindStringSubmatch(path); match != nil {
		return match[1]
	}
	return ""
}

// libraryType counts as the library's what has no crate: str, [T], a parameter.
func libraryType(name string) bool {
	crate := crateOf(rustReference.ReplaceAllString(name, ""))
	return crate == "" || slices.Contains(rustLibraries, crate)
}
