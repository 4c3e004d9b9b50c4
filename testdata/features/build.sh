#!/usr/bin/env bash
# Rebuilds the modules in this folder, one for each feature that wazero lacks. Each
# exports malloc, and run, which asks it for 600 bytes in all. Needs npm.
set -euo pipefail
cd "$(dirname "$0")"

# build NAME FEATURE...
build() {
  local name=$1
  shift
  npx --yes --package binaryen@132.0.0 wasm-as "${@/#/--enable-}" "$name.wat" -o "$name.wasm"
}

build legacy-exceptions exception-handling tail-call
build gc gc reference-types bulk-memory multivalue tail-call
build null-exception gc reference-types exception-handling
build multi-memory multimemory bulk-memory simd threads
build memory64 multimemory memory64 reference-types
build relaxed-simd simd relaxed-simd
build wide-arithmetic wide-arithmetic multivalue
build compact-imports compact-imports
build page-size custom-page-sizes
