package allocator

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// A userRole is what --hook assumes of a role, and what it lets the user change.
type userRole struct {
	// defaults are the parameters of the C function of that name, in order.
	defaults []string
	// keys may be given, and required must be known in the end.
	keys, required []string
}

var userRoles = map[Role]userRole{
	Malloc:   {[]string{"size"}, []string{"size", "count", "out", "arena"}, []string{"size"}},
	Calloc:   {[]string{"count", "size"}, []string{"size", "count", "out", "arena"}, []string{"size"}},
	Memalign: {[]string{"", "size"}, []string{"size", "count", "out", "arena"}, []string{"size"}},
	Realloc:  {[]string{"ptr", "size"}, []string{"ptr", "size", "count", "out", "arena"}, []string{"ptr", "size"}},
	Free:     {[]string{"ptr"}, []string{"ptr"}, []string{"ptr"}},
	Release:  {nil, []string{"arena"}, nil},
	Ignore:   {},
}

// user is the family of the hooks that the user names.
const user = "--hook"

// userHooks reads the values of --hook, and checks them against one another.
func (s *search) userHooks(specs []string) (hooks []*match, err error) {
	for _, spec := range specs {
		h, err := s.userHook(spec)
		if err == nil && slices.ContainsFunc(hooks, func(other *match) bool { return other.Func == h.Func && other.Hook != h }) {
			err = fmt.Errorf("#%d is hooked twice; give a function one role", h.Func)
		}
		if err != nil {
			return nil, fmt.Errorf("--hook %s: %w", spec, err)
		}
		hooks = append(hooks, &match{Hook: h, family: user})
	}
	for i, release := range hooks {
		if release.Role != Release {
			continue
		}
		released := false
		for _, h := range hooks {
			if h.Role.Allocates() && (h.Arena == 0) == (release.Arena == 0) {
				h.InArena, released = true, true
			}
		}
		if !released {
			return nil, fmt.Errorf("--hook %s: it would release nothing; hook the function that allocates too, and give arena=N to both or to neither", specs[i])
		}
	}
	return hooks, nil
}

// userHook reads ROLE=FUNC[:KEY=N,...].
func (s *search) userHook(spec string) (Hook, error) {
	roleName, target, ok := strings.Cut(spec, "=")
	if !ok || target == "" {
		return Hook{}, errors.New("write ROLE=FUNC, as in malloc=my_alloc or free=#12:ptr=1")
	}
	role, ok := userRoles[Role(roleName)]
	if !ok {
		return Hook{}, fmt.Errorf("unknown role %q; use malloc, calloc, realloc, memalign, free, release or ignore", roleName)
	}
	target, settings := cutSettings(target)
	f, err := s.lookUp(target)
	if err != nil {
		return Hook{}, err
	}
	h := Hook{Role: Role(roleName), Func: f, Name: s.names[f], Evidence: user}
	if h.Role == Ignore && settings == "" {
		return h, nil
	}
	signature := s.m.Signature(f)
	params, err := role.params(signature, settings)
	if err != nil {
		return Hook{}, err
	}
	h.Size, h.Count, h.Ptr, h.Address, h.Arena = params["size"], params["count"], params["ptr"], params["out"], params["arena"]
	if h.Address != 0 {
		h.Result = Stored
	}
	if h.Role.Allocates() && !slices.Equal(signature.Results, []wasmbin.ValType{wasmbin.I32}) {
		return Hook{}, fmt.Errorf("the function is %s, and must return one i32: the address, or with out=N a status", signature)
	}
	h.InArena = h.Arena != 0
	return h, nil
}

// cutSettings splits at the last colon that is not half of a C++ or Rust "::".
func cutSettings(text string) (target, settings string) {
	i := strings.LastIndexByte(text, ':')
	if i < 1 || text[i-1] == ':' || !strings.Contains(text[i:], "=") {
		return text, ""
	}
	return text[:i], text[i+1:]
}

// params says which parameter is which. Defaults hold only for a function with
// C's signature: for any other, a guess would give wrong figures silently.
func (r userRole) params(signature wasmbin.FuncType, settings string) (map[string]Param, error) {
	params := map[string]Param{}
	if settings == "" && len(signature.Params) == len(r.defaults) {
		for i, key := range r.defaults {
			params[key] = Arg(i)
		}
		delete(params, "")
	}
	for setting := range strings.FieldsFuncSeq(settings, func(c rune) bool { return c == ',' }) {
		key, value, _ := strings.Cut(setting, "=")
		index, err := strconv.Atoi(value)
		switch {
		case len(r.keys) == 0:
			return nil, errors.New("this role takes no settings; end with the function")
		case !slices.Contains(r.keys, key):
			return nil, fmt.Errorf("unknown setting %q; this role takes %s", key, strings.Join(r.keys, ", "))
		case err != nil || index < 0 || index >= len(signature.Params):
			return nil, fmt.Errorf("the function is %s, so it has no parameter %q; count them from 0", signature, value)
		}
		for other, p := range params {
			if other == key || p == Arg(index) {
				return nil, fmt.Errorf("%s repeats a setting or a parameter; give each once", setting)
			}
		}
		params[key] = Arg(index)
	}
	for _, key := range r.required {
		if params[key] == 0 {
			return nil, fmt.Errorf("the function is %s; say which parameter is which, counting from 0, as in FUNC:%s=N",
				signature, strings.Join(r.required, "=N,"))
		}
	}
	for _, key := range r.keys {
		if i, ok := params[key].Index(); ok && signature.Params[i] != wasmbin.I32 {
			return nil, fmt.Errorf("the function is %s, and its %s must be an i32; hook a function that it calls", signature, key)
		}
	}
	return params, nil
}

// lookUp finds the one function that the user means.
func (s *search) lookUp(target string) (uint32, error) {
	if digits, ok := strings.CutPrefix(target, "#"); ok {
		f, err := strconv.ParseUint(digits, 10, 32)
		if err != nil || f >= uint64(len(s.m.Funcs)) {
			return 0, fmt.Errorf("there is no function %s; the module has %d, counted from #0", target, len(s.m.Funcs))
		}
		return uint32(f), nil
	}
	found := s.where(func(name string) bool { return name == target })
	if f, ok := s.m.Export(wasmbin.KindFunc, target); ok && len(found) == 0 {
		return f, nil
	}
	if len(found) == 0 {
		found = s.where(func(name string) bool { return readsAs(name, target) })
	}
	switch len(found) {
	case 0:
		return 0, fmt.Errorf("no function or export is named %q; it may be stripped or inlined, so mark it noinline and keep names, or give its #INDEX", target)
	case 1:
		return found[0], nil
	default:
		return 0, fmt.Errorf("%d functions are named %q; give one by index, such as #%d or #%d", len(found), target, found[0], found[1])
	}
}

func (s *search) where(match func(name string) bool) (found []uint32) {
	for f, name := range s.names {
		if name != "" && match(name) {
			found = append(found, uint32(f))
		}
	}
	return found
}

// readsAs reports whether a name demangles to target, which may lack the
// parameters of a C++ function and the hash of a Rust one.
func readsAs(name, target string) bool {
	rest, ok := strings.CutPrefix(demangle.Filter(name), target)
	return ok && (rest == "" || rest[0] == '(' || strings.HasPrefix(rest, "::h") && len(rest) == len("::h")+16)
}
