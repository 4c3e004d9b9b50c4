;; A thread writes to stdout, which the first instance was given, and then exits with
;; the code 9 while the main thread spins. fail does the same with a trap.
(module
  (import "env" "memory" (memory 1 1 shared))
  (import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (data (i32.const 0) "\08\00\00\00\03\00\00\00hi\n")
  (func (export "wasi_thread_start") (param $id i32) (param $code i32)
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16)))
    (if (local.get $code) (then (call $exit (local.get $code))))
    (unreachable))
  (func $spawn_and_spin (param $code i32)
    (drop (call $spawn (local.get $code)))
    (loop $spin (br $spin)))
  (func (export "_start") (call $spawn_and_spin (i32.const 9)))
  (func (export "fail") (call $spawn_and_spin (i32.const 0))))
