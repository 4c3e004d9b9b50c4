;; Guests that never end, and never call the host. Each keeps 1,000 bytes and prints
;; "ready" first. The module has a tag and a shared memory, so "run" polls in it.
(module
  (import "env" "memory" (memory 256 16384 shared))
  (import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (type $void (func))
  (tag $thrown)
  (global $next (mut i32) (i32.const 1024))
  (table 1 1 funcref)
  (elem (i32.const 0) $through_table)
  ;; At 0 an iovec, at 16 the number written, at 20 the threads that have ended.
  (data (i32.const 0) "\08\00\00\00\06\00\00\00ready\n")
  (func $malloc (export "malloc") (param $size i32) (result i32)
    (global.get $next)
    (global.set $next (i32.add (global.get $next) (local.get $size))))
  (func $free (export "free") (param i32))
  (func $ready
    (drop (call $malloc (i32.const 1000)))
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16))))
  (func $spin (loop $again (br $again)))
  (func $wait (drop (memory.atomic.wait32 (i32.const 24) (i32.const 0) (i64.const -1))))
  (func (export "wasi_thread_start") (param $id i32) (param $spins i32)
    (if (local.get $spins) (then (call $spin)))
    (drop (i32.atomic.rmw.add (i32.const 20) (i32.const 1))))

  (func (export "loop") (call $ready) (call $spin))
  (func (export "waiting") (call $ready) (call $wait))

  (func $ping (return_call $pong))
  (func $pong (return_call $ping))
  (func (export "tail_calls") (call $ready) (call $ping))

  (func $through_table (return_call_indirect (type $void) (i32.const 0)))
  (func (export "indirect_tail_calls") (call $ready) (call $through_table))

  (func $tree (param $depth i32)
    (if (local.get $depth) (then
      (call $tree (i32.sub (local.get $depth) (i32.const 1)))
      (call $tree (i32.sub (local.get $depth) (i32.const 1))))))
  (func (export "recursion") (call $ready) (call $tree (i32.const 100)))

  (func (export "filling")
    (call $ready)
    (loop $again (memory.fill (i32.const 65536) (i32.const 1) (i32.const 16000000)) (br $again)))

  (func $throw (throw $thrown))
  (func (export "catching")
    (call $ready)
    (loop $again
      (block $caught (try_table (catch_all $caught) (call $throw)))
      (br $again)))

  (func (export "spinners") (param $threads i32)
    (loop $next
      (drop (call $spawn (i32.const 1)))
      (br_if $next (local.tee $threads (i32.sub (local.get $threads) (i32.const 1)))))
    (call $ready)
    (call $wait))

  ;; One thread spins, while short ones come and go one at a time.
  (func (export "short_threads") (param $threads i32) (local $started i32)
    (drop (call $spawn (i32.const 1)))
    (loop $next
      (drop (call $spawn (i32.const 0)))
      (loop $busy (br_if $busy (i32.eq (i32.atomic.load (i32.const 20)) (local.get $started))))
      (br_if $next (i32.lt_u (local.tee $started (i32.add (local.get $started) (i32.const 1))) (local.get $threads))))
    (call $ready)
    (call $wait)))
