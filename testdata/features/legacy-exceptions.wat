;; malloc leaves by a different way for each size, and throws for 7.
(module
  (memory 1)
  (tag $failed (param i32))
  (func $fail (param i32) (result i32) (throw $failed (local.get 0)))
  (func $double (param i32) (result i32) (i32.shl (local.get 0) (i32.const 1)))
  (func $malloc (export "malloc") (param $size i32) (result i32)
    (try (do
      (if (i32.eq (local.get $size) (i32.const 7)) (then
        ;; Past the handler below, to the caller.
        (try (do (drop (call $fail (i32.const 70)))) (delegate 2))))
      (try $outer (do
        (try (do
          (if (i32.eq (local.get $size) (i32.const 100)) (then (return (i32.const 1000))))
          (drop (call $fail (local.get $size))))
        (delegate $outer)))
      (catch $failed
        (if (i32.eq (pop i32) (i32.const 200)) (then (return (i32.const 2000))))
        (rethrow $outer))))
    (catch_all (return_call $double (i32.const 2000))))
    (unreachable))
  (func (export "run") (result i32)
    (i32.add
      (try (result i32) (do (call $malloc (i32.const 7))) (catch $failed (pop i32)))
      (i32.add (call $malloc (i32.const 100)) (i32.add (call $malloc (i32.const 200)) (call $malloc (i32.const 300)))))))
