;; A page is one byte, so malloc grows the memory by exactly its size.
(module
  (memory 1000 70000 (pagesize 1))
  (func $malloc (export "malloc") (param $size i32) (result i32) (memory.grow (local.get $size)))
  (func (export "run") (result i32)
    (i32.add (call $malloc (i32.const 100)) (i32.add (call $malloc (i32.const 200)) (call $malloc (i32.const 300))))))
