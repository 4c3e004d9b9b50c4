//go:build !unix

package host

import "context"

func withReservedMemory(ctx context.Context, _ int64) context.Context { return ctx }
