;; Its start function keeps one block of 4321 bytes, before any script can call it.
(module
  (memory (export "memory") 1)
  (global $next (mut i32) (i32.const 1024))
  (global $kept (export "kept") (mut i32) (i32.const 0))
  (func $malloc (export "malloc") (param $size i32) (result i32)
    (global.get $next)
    (global.set $next (i32.add (global.get $next) (local.get $size))))
  (func $free (export "free") (param i32))
  (func $begin (global.set $kept (call $malloc (i32.const 4321))))
  (start $begin))
