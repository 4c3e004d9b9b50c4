package unwind

import (
	"context"

	"github.com/tetratelabs/wazero/api"
)

// calls lists the calls into a guest that are in progress on one goroutine, outermost
// first. wazero gives each a stack of its own.
type calls struct{ active []api.Function }

type callsKey struct{}

// Call is f.CallWithStack, for a host whose imports call back into the guest. If those
// calls are made here too, with the context that the import was given, a walk goes on
// through the outer ones. That context must stay on its goroutine.
func Call(ctx context.Context, f api.Function, stack []uint64) error {
	c, ok := ctx.Value(callsKey{}).(*calls)
	if !ok {
		return Begin(ctx, f, stack)
	}
	c.active = append(c.active, f)
	err := f.CallWithStack(ctx, stack)
	c.active = c.active[:len(c.active)-1]
	return err
}

// Begin is [Call] for the outermost call of a goroutine.
func Begin(ctx context.Context, f api.Function, stack []uint64) error {
	return Call(context.WithValue(ctx, callsKey{}, new(calls)), f, stack)
}
