;; Has the shape of a TinyGo guest whose collector can be followed. At its first collection
;; the heap turns out to be laid out otherwise.
(module
  (memory (export "memory") 1)
  (global $next (mut i32) (i32.const 1024))
  (func $runtime.calculateHeapAddresses
    (i32.store offset=32 (i32.const 0) (i32.div_u (global.get $next) (i32.const 65)))
    (i32.store offset=36 (i32.const 0) (i32.const 9999)))
  (func $runtime.markRoots (i32.store8 (i32.const 17) (i32.const 1)))
  (func $runtime.alloc (param $size i32) (param $layout i32) (result i32)
    (i32.store8 (i32.const 16) (i32.const 1))
    (global.get $next)
    (global.set $next (i32.add (global.get $next) (local.get $size))))
  (func $main.main (export "_start")
    (call $runtime.calculateHeapAddresses)
    (drop (call $runtime.alloc (i32.const 1000) (i32.const 0)))
    (call $runtime.markRoots)
    (drop (call $runtime.alloc (i32.const 234) (i32.const 0)))))
