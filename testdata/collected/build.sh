#!/usr/bin/env bash
# Rebuilds the AssemblyScript guests and those shaped like TinyGo. Needs npm, and Debian's wabt.
set -euo pipefail
cd "$(dirname "$0")"
here=$PWD scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
for guest in tiny*.wat; do wat2wasm --debug-names "$guest"; done
cp ./*.ts "$scratch"
cd "$scratch"
npm install --silent --prefix . assemblyscript@0.28.20 @assemblyscript/wasi-shim@0.1.0

build() { npx asc "${1%%-*}.ts" -o "$here/$1.wasm" "${@:2}"; }
build heap-debug --debug
build heap-release -O3
build heap-small -Oz --noAssert
build heap-minimal -O3 --debug --runtime minimal --exportRuntime
build heap-uncollected -O3 --runtime minimal
build heap-stub -O3 --debug --runtime stub
wasi=(--config node_modules/@assemblyscript/wasi-shim/asconfig.json)
build resize-release "${wasi[@]}" -O3
build resize-minimal "${wasi[@]}" --debug --runtime minimal --exportRuntime
build resize-stub "${wasi[@]}" --debug --runtime stub
build resize-inlined "${wasi[@]}" -O3 --runtime minimal --exportRuntime
