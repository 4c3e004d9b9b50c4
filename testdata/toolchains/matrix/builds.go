package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// A step is one way to make a module: a name, and the commands that do it. In a
// command, IN stands for the module that the step starts from, and OUT for its result.
type step struct {
	name     string
	commands []string
}

// tool returns the program that a variable of the environment names, as in build.sh.
func tool(variable, usual string) string { return cmp.Or(os.Getenv(variable), usual) }

// compilations lists the ways to compile the known programs. All of them keep names.
func compilations() (steps []step) {
	add := func(name string, commands ...string) {
		steps = append(steps, step{strings.NewReplacer(" --cfg ", "-", " -", "-", " ", "-", "=", "-").Replace(name), commands})
	}
	clang, emcc, zig := tool("CLANG", "clang")+" --target=wasm32-wasi", tool("EMCC4", "emcc"), tool("ZIG", "zig")
	for _, flags := range []string{"-O0", "-O2", "-Oz", "-O2 -flto"} {
		// Linking without -O keeps clang from running wasm-opt.
		add("c-clang "+flags, clang+" -c known.c -o OUT.o "+flags, clang+" OUT.o -o OUT")
	}
	for _, flags := range []string{"-O2", "-Oz -flto"} {
		clangxx := tool("CLANGXX", "clang++") + " --target=wasm32-wasi"
		add("c++ "+flags, clangxx+" -std=c++17 -fno-exceptions -c known.cpp -o OUT.o "+flags, clangxx+" OUT.o -o OUT")
	}
	for _, malloc := range []string{"dlmalloc", "emmalloc", "mimalloc"} {
		for _, flags := range []string{"-O1", "-Oz", "-O3 -flto"} {
			add("c-emcc "+malloc+" "+flags, emcc+" --profiling-funcs -sALLOW_MEMORY_GROWTH known.c -o OUT -sMALLOC="+malloc+" "+flags)
		}
	}
	for _, allocator := range []string{"default", "counting", "classes", "classes --cfg apart", "bump"} {
		for _, flags := range [][2]string{{"0", "off"}, {"3", "off"}, {"3", "fat"}, {"s", "thin"}, {"z", "fat"}} {
			add(fmt.Sprintf("rust %s O%s lto %s", allocator, flags[0], flags[1]), fmt.Sprintf(
				"%s --edition 2021 --target wasm32-unknown-unknown -C strip=debuginfo known.rs -o OUT --cfg boxes --cfg bindgen --cfg %s -C opt-level=%s -C lto=%s",
				tool("RUSTC", "rustc"), allocator, flags[0], flags[1]))
		}
	}
	for _, program := range []string{"known", "known-vtable", "known-objects"} {
		for _, mode := range []string{"Debug", "ReleaseSafe", "ReleaseFast", "ReleaseSmall"} {
			if mode != "Debug" || program == "known" {
				add("zig "+program+" "+mode, zig+" build-exe -target wasm32-wasi -fno-strip -femit-bin=OUT "+program+".zig -O "+mode)
			}
		}
	}
	return steps
}

// finishes lists what is then done to each compiled module.
func finishes() []step {
	return []step{
		{"names", []string{"cp IN OUT"}},
		{"stripped", []string{tool("WASM_STRIP", "wasm-strip") + " IN -o OUT"}},
		{"opt-O3-names", []string{wasmOpt() + "-O3 --debuginfo"}},
		{"opt-Oz-stripped", []string{wasmOpt() + "-Oz"}},
	}
}

// harshFinishes lists passes that few people use, and that dissolve most allocators.
func harshFinishes() []step {
	return []step{
		{"opt-O4-inlining", []string{wasmOpt() + "-O4 --debuginfo --always-inline-max-function-size 150"}},
		{"opt-mono", []string{wasmOpt() + "-O2 --monomorphize-always --gufa -O2 --converge"}},
	}
}

func wasmOpt() string {
	return tool("WASM_OPT", "wasm-opt") + " IN -o OUT --strip-dwarf --enable-bulk-memory --enable-sign-ext --enable-nontrapping-float-to-int --enable-mutable-globals "
}
