;; Has the functions of a TinyGo guest whose collector is followed, but its heap turns out
;; to be laid out otherwise.
(module
  (memory (export "memory") 1)
  (global $next (mut i32) (i32.const 1024))
  (func $runtime.calculateHeapAddresses
    (i32.store (i32.const 8) (i32.div_u (global.get $next) (i32.const 65)))
    (i32.store (i32.const 12) (global.get $next)))
  (func $runtime.markRoots)
  (func $runtime.alloc (param $size i32) (param $layout i32) (result i32)
    (i32.store8 (i32.const 16) (i32.const 1))
    (call $runtime.calculateHeapAddresses)
    (call $runtime.markRoots)
    (global.get $next)
    (global.set $next (i32.add (global.get $next) (local.get $size))))
  (func $main.main (export "_start")
    (drop (call $runtime.alloc (i32.const 1000) (i32.const 0)))
    (drop (call $runtime.alloc (i32.const 200) (i32.const 0)))
    (drop (call $runtime.alloc (i32.const 34) (i32.const 0)))))
