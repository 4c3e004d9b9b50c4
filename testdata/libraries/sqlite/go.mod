module github.com/heapsample/heapsample/testdata/libraries/sqlite

go 1.26.0

require (
	github.com/heapsample/heapsample v0.0.0
	github.com/ncruces/go-sqlite3 v0.30.5
)

require (
	github.com/ianlancetaylor/demangle v0.0.0-20260724033716-83e58baca724 // indirect
	github.com/ncruces/julianday v1.0.0 // indirect
	github.com/tetratelabs/wazero v1.12.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace github.com/heapsample/heapsample => ../../..

replace github.com/ncruces/go-sqlite3 => ./patched
