;; Has the shape of a TinyGo guest whose collector keeps metadata that cannot be found.
(module
  (memory (export "memory") 1)
  (global $next (mut i32) (i32.const 1024))
  (func $runtime.alloc (param $size i32) (param $layout i32) (result i32)
    (i32.store8 (i32.const 16) (i32.const 1))
    (global.get $next)
    (global.set $next (i32.add (global.get $next) (local.get $size))))
  (func $main.main (export "_start")
    (drop (call $runtime.alloc (i32.const 1000) (i32.const 0)))
    (drop (call $runtime.alloc (i32.const 234) (i32.const 0)))))
