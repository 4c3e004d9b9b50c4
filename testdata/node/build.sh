#!/bin/sh
# Rebuilds the modules in this folder, and Emscripten's glue. Tools come from PATH, or from:
#   EMCC   Emscripten 3.1.6 (Debian's needs NODE_PATH=/usr/share/nodejs)
#   EMCC4  Emscripten 4
#   RUSTC  with the target wasm32-unknown-unknown
#   JCO    @bytecodealliance/jco
set -eu
cd "$(dirname "$0")"
: "${EMCC:=emcc}" "${EMCC4:=emcc}" "${RUSTC:=rustc}" "${JCO:=jco}"

# What is exported is not inlined.
threads="-O2 --profiling-funcs -pthread -sPTHREAD_POOL_SIZE=3 -sEXIT_RUNTIME -sINITIAL_MEMORY=64MB -sDEFAULT_TO_CXX=0
  -sEXPORTED_FUNCTIONS=_main,_keep,_swap,_calloc,_realloc pthreads.c"
$EMCC $threads -o emcc3-pthreads.generated.js
$EMCC4 $threads -o emcc4-pthreads.generated.js
$EMCC4 -O2 --profiling-funcs -sSIDE_MODULE=2 side.c -o side.wasm
$EMCC -O2 --profiling-funcs -sEXPORTED_FUNCTIONS=_main,_keep -fwasm-exceptions legacy.cpp -o legacy.wasm
$EMCC4 -O2 --profiling-funcs -sENVIRONMENT=node -sEXPORTED_FUNCTIONS=_main,_hoard,_last_straw aborts.c -o aborts.generated.js
wat2wasm --debug-names start.wat

$RUSTC --target wasm32-unknown-unknown --crate-type cdylib -Copt-level=s -Cpanic=abort -Cstrip=debuginfo -Clto \
  --remap-path-prefix="$PWD"=. component.rs -o component.wasm
$JCO embed component.wasm --wit component.wit -o component.wasm
$JCO new component.wasm -o component.wasm
chmod -x ./*.wasm
