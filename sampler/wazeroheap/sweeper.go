package wazeroheap

import (
	"context"
	"errors"

	"github.com/tetratelabs/wazero/api"

	"github.com/heapsample/heapsample/internal/probe"
)

// A sweeper follows the collector of an AssemblyScript or a TinyGo instance, whose
// blocks come from ordinary hooks.
type sweeper struct {
	*instance
	// follow is set while a collection could change some figure. A small heap is
	// collected too often to report every time.
	follow api.MutableGlobal
}

func newSweeper(in *instance) *sweeper {
	return &sweeper{in, in.module.ExportedGlobal(in.profiler.program.probed.Name(probe.Follow)).(api.MutableGlobal)}
}

// sampled is told of each allocation or free that has reached the ledger.
func (s *sweeper) sampled() { s.follow.Set(1) }

func (s *sweeper) notice(_ context.Context, what int32, value uint64) {
	switch {
	case what == probe.Woken:
		s.setCurrent(false)
	case what == probe.Swept:
		s.sweep(value)
	case value == 1:
		s.heap.BeginCollection()
	case value == 0:
		if settled := s.heap.EndCollection(); settled {
			s.follow.Set(0)
		}
	}
}

// sweep looks up which of TinyGo's objects have survived.
func (s *sweeper) sweep(fresh uint64) {
	program := s.profiler.program
	survived, err := program.plan.TinyGo.Survivors(bytesOf(s.memory), fresh)
	if err != nil {
		program.hideDeaths(err.Error())
		return
	}
	s.heap.BeginCollection()
	s.heap.FreeAllBut(survived)
	s.heap.EndCollection()
}

func (s *sweeper) collect(ctx context.Context) error {
	program := s.profiler.program
	collect := s.module.ExportedFunction(program.probed.Name(probe.Collect))
	if s.heap.Following() { // otherwise a collection could change no figure
		if collect == nil {
			return errors.New("TinyGo's collector is inlined into its allocator")
		}
		if _, err := collect.Call(ctx); err != nil {
			return err
		}
		if program.plan.TinyGo != nil {
			s.sweep(0)
		}
	}
	s.setCurrent(true)
	return nil
}
