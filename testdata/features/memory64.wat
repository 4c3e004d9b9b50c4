;; The heap has 32-bit addresses. A second memory and a table have 64-bit ones.
(module
  (memory $heap 1)
  (memory $wide i64 1 100000)
  (table $functions i64 1 funcref)
  (elem (table $functions) (i64.const 0) func $address)
  (func $address (param i32) (result i32) (i32.mul (local.get 0) (i32.const 16)))
  (func $malloc (export "malloc") (param $size i32) (result i32)
    (if (i32.eq (local.get $size) (i32.const 6)) (then (return (i32.load $wide offset=0x100000000 (i64.const 0)))))
    (i32.add (i32.wrap_i64 (memory.grow $wide (i64.const 1)))
      (call_indirect $functions (param i32) (result i32) (local.get $size) (i64.const 0))))
  (func (export "run") (result i32)
    (i32.add (call $malloc (i32.const 100)) (i32.add (call $malloc (i32.const 200)) (call $malloc (i32.const 300))))))
