;; The assembler groups the three imports of one type.
(module
  (import "same" "a" (func $a (param i32) (result i32)))
  (import "same" "b" (func $b (param i32) (result i32)))
  (import "same" "c" (func $c (param i32) (result i32)))
  (import "mixed" "d" (func $d (param i32 i32)))
  (import "mixed" "memory" (memory 3))
  (import "alone" "base" (global $base i32))
  (func $malloc (export "malloc") (param $size i32) (result i32)
    (call $d (global.get $base) (local.get $size))
    (call $a (call $b (call $c (local.get $size)))))
  (func (export "run") (result i32)
    (i32.add (call $malloc (i32.const 100)) (i32.add (call $malloc (i32.const 200)) (call $malloc (i32.const 300))))))
