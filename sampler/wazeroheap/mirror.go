package wazeroheap

import (
	"context"

	"github.com/tetratelabs/wazero/api"

	"github.com/heapsample/heapsample/internal/probe"
)

// A mirror writes the limit and the free filter into an instance. Compiled code
// may be running meanwhile: each write is one aligned word that the guest only
// reads.
type mirror struct {
	limit  api.MutableGlobal
	parked api.MutableGlobal
	mark   api.Function
	params [3]uint64
}

func newMirror(module api.Module, probed *probe.Module) *mirror {
	return &mirror{
		limit:  module.ExportedGlobal(probed.Name(probe.Limit)).(api.MutableGlobal),
		parked: module.ExportedGlobal(probed.Name(probe.Parked)).(api.MutableGlobal),
		mark:   module.ExportedFunction(probed.Name(probe.Mark)),
	}
}

func (m *mirror) SetLimit(limit int64) { m.limit.Set(uint64(limit)) }

func (m *mirror) Parked() uint64 { return uint64(uint32(m.parked.Get())) }

func (m *mirror) Reset(allow bool) {
	if allow {
		m.parked.Set(0)
	} else {
		m.parked.Set(probe.NoParking)
	}
}

func (m *mirror) Mark(slot uint32, on bool) { m.fill(slot, 1, on) }

func (m *mirror) fill(slot, count uint32, on bool) {
	m.params = [3]uint64{uint64(slot), uint64(count)}
	if on {
		m.params[2] = 1
	}
	// This fails only if the instance has closed, and then nothing reads the filter.
	_ = m.mark.CallWithStack(context.Background(), m.params[:])
}
