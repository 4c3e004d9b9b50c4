#!/bin/sh
# Rebuilds extension.wasm. EMCC is Emscripten 4, and comes from PATH if it is not set.
set -eu
cd "$(dirname "$0")"
${EMCC:-emcc} -O1 -gline-tables-only -fdebug-compilation-dir=. -sSIDE_MODULE=2 extension.c -o extension.wasm
