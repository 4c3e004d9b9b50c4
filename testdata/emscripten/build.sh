#!/usr/bin/env bash
# Rebuilds the standalone Emscripten guests. EMCC is Emscripten 3.1.6, and EMCC4 is 4.0.
# throw.txt is what a native build of throw.cpp prints.
set -euo pipefail
cd "$(dirname "$0")"
: "${EMCC:=emcc}" "${EMCC4:=emcc}" "${CXX:=clang++}"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

$EMCC -O1 --profiling-funcs jump.c -o jump3.wasm
$EMCC4 -O1 --profiling-funcs jump.c -o jump4.wasm
$EMCC4 -O1 --profiling-funcs -std=c++17 -fexceptions throw.cpp -o throw4.wasm
$CXX -std=c++17 throw.cpp -o "$scratch/throw"
"$scratch/throw" >throw.txt
chmod -x ./*.wasm
