#!/usr/bin/env bash
# Rebuilds the modules of these pages. Needs clang with wasi-libc, wabt, and Emscripten 4 as EMCC4.
set -euo pipefail
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# Linking without -O keeps clang from running wasm-opt, which drops names.
clang --target=wasm32-wasi -O2 -c heap.c -o "$scratch/heap.o"
clang --target=wasm32-wasi -mexec-model=reactor -Wl,--strip-debug,--max-memory=33554432 "$scratch/heap.o" -o heap.wasm
wat2wasm --enable-threads --debug-names shared.wat -o shared.wasm

"${EMCC4:-emcc}" -O2 --profiling-funcs -pthread -sDEFAULT_TO_CXX=0 -sPTHREAD_POOL_SIZE=4 -sENVIRONMENT=web,worker threads.c -o threads.generated.js
chmod -x ./*.wasm
