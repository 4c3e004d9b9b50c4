(module
  (memory 1)
  (func $malloc (export "malloc") (param $size i32) (result i32)
    (i32x4.extract_lane 0 (i32x4.relaxed_dot_i8x16_i7x16_add_s
      (i8x16.relaxed_swizzle (v128.const i32x4 1 2 3 4) (v128.const i32x4 0 0 0 0))
      (v128.const i32x4 1 1 1 1)
      (i32x4.splat (local.get $size)))))
  (func (export "run") (result i32)
    (i32.add (call $malloc (i32.const 100)) (i32.add (call $malloc (i32.const 200)) (call $malloc (i32.const 300))))))
