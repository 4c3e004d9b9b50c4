#!/usr/bin/env bash
# Rebuilds images.wasm. Needs clang with wasi-libc.
set -euo pipefail
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# Linking without -O keeps clang from running wasm-opt, which drops names.
clang --target=wasm32-wasi -O2 -c images.c -o "$scratch/images.o"
clang --target=wasm32-wasi -mexec-model=reactor -Wl,--strip-debug "$scratch/images.o" -o images.wasm
chmod -x images.wasm
