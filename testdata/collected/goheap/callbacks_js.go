package main

import "syscall/js"

// With GOOS=js the scene "callbacks" offers JavaScript the functions that a reactor
// exports, and never returns.
func init() {
	scenes["listen"] = func() { listen(2000) }
	scenes["callbacks"] = func() {
		offer := func(name string, f func(int32)) {
			js.Global().Set(name, js.FuncOf(func(_ js.Value, args []js.Value) any {
				f(int32(args[0].Int()))
				return nil
			}))
		}
		offer("leak", leak)
		offer("churn", churn)
		offer("forget", func(int32) { forget() })
		offer("callBack", func(int32) { js.Global().Call("calledByGo") })
		select {}
	}
}

// listen makes callbacks that each hold 10 KiB, and releases every other one.
//
//go:noinline
func listen(n int) {
	for i := range n {
		buffer := newBuffer()
		callback := js.FuncOf(func(js.Value, []js.Value) any { return len(buffer) + int(buffer[0]) })
		if i%2 == 0 {
			callback.Release()
		}
	}
}

//go:noinline
func newBuffer() []byte { return make([]byte, 10240) }
