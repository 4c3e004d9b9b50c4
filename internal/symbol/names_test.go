package symbol

import (
	"testing"

	"github.com/heapsample/heapsample/tree"
)

func TestDemangle(t *testing.T) {
	for name, want := range map[string]string{
		"_Znwm":                          "operator new(unsigned long)",
		"_ZN4core5Store4growEi":          "core::Store::grow(int)",
		"_ZN4core5Store4growEi.llvm.123": "core::Store::grow(int)",
		"_ZN1a1fB8ne180100Ev":            "a::f()",
		"a::f[abi:ne180100]()":           "a::f()",
		`a::f\28int\2c\20char\29`:        "a::f(int, char)",

		"_ZN5alloc7raw_vec19RawVec$LT$T$C$A$GT$8grow_one17h770549f537c6c722E":    "alloc::raw_vec::RawVec<T,A>::grow_one",
		"_ZN3app4main17h770549f537c6c722E.llvm.42":                               "app::main",
		"_RNvXsh_NtCs3O6bguQwcd4_4core3fmteNtB5_5Debug3fmt":                      "<str as core::fmt::Debug>::fmt",
		"_RNvCs3O6bguQwcd4_7___rustc12___rust_alloc":                             "__rustc::__rust_alloc",
		"__rustc[de2ca18b4c54d5b8]::__rust_alloc":                                "__rustc::__rust_alloc",
		"<T as core::any::Any>::type_id::hd332194fee0d6d16":                      "<T as core::any::Any>::type_id",
		"app::main::_$u7b$$u7b$closure$u7d$$u7d$::hd332194fee0d6d16 (.llvm.123)": "app::main::{{closure}}",
		"_$LT$$RF$T$u20$as$u20$core..fmt..Debug$GT$::fmt::hd332194fee0d6d16.1":   "<&T as core::fmt::Debug>::fmt",
	} {
		if got := Demangle(name); got != want {
			t.Errorf("Demangle(%s) = %s, want %s", name, got, want)
		}
	}
	for _, name := range []string{"", "main", "_Z", "_Reset", "_Zebra", "legalstub$LT$f", "app::hash", "main.f[int]", "wasm-function[3]"} {
		if got := Demangle(name); got != name {
			t.Errorf("Demangle(%s) = %s", name, got)
		}
	}
}

func TestPlumbing(t *testing.T) {
	for want, names := range map[bool][]string{
		true: {
			"strdup", "__strdup", "vasprintf", "dlmalloc", "sbrk", "__cxa_allocate_exception",
			"operator new(unsigned long)", "operator new[](unsigned long, std::nothrow_t const&)",
			"std::__2::allocator<char>::allocate(unsigned long)",
			"std::__2::map<int, Mine>::operator[](int const&)",
			"void std::__2::vector<Mine, std::__2::allocator<Mine>>::__push_back_slow_path<Mine>(Mine&&)",
			"Mine* std::__2::__allocate<Mine, (anonymous namespace)::Pool>(unsigned long)",
			"decltype(f(fp)) std::__2::__invoke<F>(F&&)",
			"std::__2::basic_string<char>::substr(unsigned long) const.1",
			"alloc::raw_vec::finish_grow", "hashbrown::raw::RawTable<T,A>::reserve_rehash", "std::io::read_to_end",
			"__rust_alloc", "__rustc::__rdl_realloc", "<alloc::raw_vec::RawVec<app::Mine>>::grow_one",
			"<alloc::string::String as core::clone::Clone>::clone", "<T as alloc::string::ToString>::to_string",
			"<&mut alloc::vec::Vec<u8> as std::io::Write>::write", "<[u8]>::to_vec",
			"<alloc::vec::Vec<app::Mine> as core::iter::traits::collect::FromIterator<app::Mine>>::from_iter",
			"mem.Allocator.alloc__anon_12", "array_list.Aligned(u8,null).append", "heap.arena_allocator.ArenaAllocator.alloc",
			"malloc.command_export", "runtime.alloc", "(*runtime.hashmap).grow", "~lib/rt/itcms/__new", "~lib/array/Array<i32>#push",
		},
		false: {
			"", "main", "xmalloc", "my_strdup", "malloc_trim_test", "allocate", "runtime_init", "(truncated)", "wasm-function[3]",
			"core::Store::grow(int)", "alloc::Pool::take() const", "Mine::operator new(unsigned long)", "operators::apply(int)",
			"std::__2::vector<int, std::__2::allocator<int>> load<int>(char const*)",
			"std::__2::vector<int> (anonymous namespace)::load<int>()", "Mine::operator std::__2::string() const",
			"std::__2::hash<Mine>::operator()(Mine const&) const", "stdx::copy(int)",
			"app::alloc::take", "core_app::run", "<app::Mine as core::clone::Clone>::clone", "<&app::Mine as core::fmt::Debug>::fmt",
			"<alloc::vec::Vec<T> as app::Trait>::grow", "<T as app::Trait>::grow", "<app::Mine<alloc::string::String>>::new",
			"<alloc::string::String as core::convert::From<app::Mine>>::from",
			"<alloc::boxed::Box<dyn core::ops::Fn() -> u8> as app::Trait>::run",
			"main.runtime", "heap.push", "~lib/my-package/index/parse", "assembly/index/run",
		},
	} {
		for _, name := range names {
			if Plumbing(tree.Frame{Name: name}) != want {
				t.Errorf("Plumbing(%s) is not %v", name, want)
			}
		}
	}
	for frame, want := range map[tree.Frame]bool{
		{Name: "allocate", File: "/usr/include/c++/v1/new"}:             true,
		{Name: "sys_alloc", File: "dlmalloc/src/malloc.c"}:              true,
		{Name: "{closure#0}", File: "/rustc/ac68/library/alloc/lib.rs"}: true,
		{Name: "json.parse", File: "/usr/lib/zig/std/json.zig"}:         true,
		{Name: "runtime.start", File: "/src/runtime.zig"}:               false,
		{Name: "internal/bytealg.MakeNoZero", File: "runtime/slice.go"}: true,
		{Name: "reflect.unsafe_New", File: "/go/src/runtime/malloc.go"}: true,
		{Name: "maps.clone", File: "runtime/map.go"}:                    true,
		{Name: "main.load", File: "/home/src/runtime/main.go"}:          false,
		{Name: "reflect.New", File: "/go/src/reflect/value.go"}:         false,
		{Name: "array_list.push", File: "/src/array_list.zig"}:          false,
	} {
		if Plumbing(frame) != want {
			t.Errorf("Plumbing(%v) is not %v", frame, want)
		}
	}
}
