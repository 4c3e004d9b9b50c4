#!/usr/bin/env bash
# Makes ./patched, a copy of go-sqlite3 that compiles its module with a context of the
# host's choosing. go.mod points to it.
set -euo pipefail
cd "$(dirname "$0")"
source=$(cd / && go mod download -json github.com/ncruces/go-sqlite3@v0.30.5 | sed -n 's/.*"Dir": "\(.*\)",/\1/p')
rm -rf patched
cp -r "$source" patched
chmod -R u+w patched
sed -i.orig '/^func compileSQLite/,/^}/ s/ctx := context.Background()/ctx := CompileContext/' patched/sqlite.go
printf '\nvar CompileContext = context.Background()\n' >>patched/sqlite.go
