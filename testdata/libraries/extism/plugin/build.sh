#!/usr/bin/env bash
# Rebuilds plugin.wasm. Needs Debian's clang, lld, wasi-libc and libclang-rt-dev-wasm32.
set -euo pipefail
cd "$(dirname "$0")"
trap 'rm -f plugin.o' EXIT
# Linking is a step of its own: with -O, clang would run wasm-opt, which drops names.
clang --target=wasm32-wasi -O2 -c plugin.c
clang --target=wasm32-wasi -mexec-model=reactor -Wl,--strip-debug plugin.o -o plugin.wasm
chmod -x plugin.wasm
