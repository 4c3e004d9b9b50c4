;; A heap in a shared memory, for several threads. Word 0 counts the bytes handed out.
(module
  (import "env" "memory" (memory 2 2 shared))
  (global $stack_pointer (mut i32) (i32.const 1024))
  (func $malloc (param $size i32) (result i32)
    (i32.add (i32.const 1024) (i32.atomic.rmw.add (i32.const 0) (local.get $size))))
  (func $free (param $block i32))
  (func $keep_block (export "keep_block") (param $size i32) (result i32) (call $malloc (local.get $size)))
  (func $drop_block (export "drop_block") (param $block i32) (call $free (local.get $block))))
