//go:build wasip1

// This plugin keeps 4,096 bytes for each greeting, and drops as many.
package main

import (
	"context"

	"github.com/knqyf263/go-plugin/examples/helloworld/greeting"
)

var (
	kept    [100][]byte
	calls   int
	dropped []byte
)

type greeter struct{}

//go:noinline
func remember() []byte { return make([]byte, 4096) }

//go:noinline
func scratch() []byte { return make([]byte, 4096) }

func (greeter) Greet(_ context.Context, request *greeting.GreetRequest) (*greeting.GreetReply, error) {
	kept[calls], dropped = remember(), scratch()
	calls, dropped = calls+1, nil
	return &greeting.GreetReply{Message: "Hello, " + request.GetName()}, nil
}

func init() { greeting.RegisterGreeter(greeter{}) }

func main() {}
