(module
  (memory 1)
  (func $malloc (export "malloc") (param $size i32) (result i32)
    (i64.mul_wide_u (i64.extend_i32_u (local.get $size)) (i64.const 16))
    (i64.mul_wide_s (i64.const 2) (i64.const 8))
    i64.add128
    (i64.const 8) (i64.const 0)
    i64.sub128
    drop
    i32.wrap_i64)
  (func (export "run") (result i32)
    (i32.add (call $malloc (i32.const 100)) (i32.add (call $malloc (i32.const 200)) (call $malloc (i32.const 300))))))
