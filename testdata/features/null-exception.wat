(module
  (memory 1)
  (func $malloc (export "malloc") (param $size i32) (result i32) (local $nothing nullexnref)
    (local.set $nothing (ref.null noexn))
    (i32.add (local.get $size) (ref.is_null (local.get $nothing))))
  (func (export "run") (result i32)
    (i32.add (call $malloc (i32.const 100)) (i32.add (call $malloc (i32.const 200)) (call $malloc (i32.const 300))))))
