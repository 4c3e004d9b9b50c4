;; Imports of every kind that no host has, and no allocator. _start grows the memory by 3 pages.
(module
  (import "env" "memory" (memory 1 10))
  (import "env" "table" (table 2 funcref))
  (import "env" "base" (global i32))
  (import "env" "oops" (tag (param i32)))
  (import "elsewhere" "vector" (func (param v128) (result f64)))
  (import "wasi_snapshot_preview1" "fd_write" (func (param i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (func $widen (drop (memory.grow (i32.const 3))) (drop (memory.grow (i32.const 0))))
  (func (export "_start") (call $widen) (call $exit (i32.const 5)))
  (func (export "mix") (param i32 i64 f32 f64) (result f64 i64 i32)
    (f64.add (f64.promote_f32 (local.get 2)) (local.get 3)) (local.get 1) (local.get 0)))
