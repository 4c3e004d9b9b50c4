package wazeroheap

import (
	"fmt"
	"slices"
	"sync"

	"github.com/heapsample/heapsample/internal/allocator"
	"github.com/heapsample/heapsample/internal/ledger"
	"github.com/heapsample/heapsample/internal/probe"
	"github.com/heapsample/heapsample/internal/symbol"
	"github.com/heapsample/heapsample/internal/wasmbin"
	"github.com/heapsample/heapsample/tree"
)

// A program is what is known of the module. It is the ledger's Source.
type program struct {
	name    string
	module  *wasmbin.Module
	symbols *symbol.Table
	plan    allocator.Plan
	probed  *probe.Module
	static  tree.Part
	pool    *pool

	mu       sync.Mutex
	warnings []string
	unseen   string   // why deaths cannot be seen, if they cannot
	foreign  []string // names of other modules' functions
}

func (p *program) warn(warning string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.warnings, warning) {
		p.warnings = append(p.warnings, warning)
	}
}

// hideDeaths gives up on a collector that turns out not to be understood.
func (p *program) hideDeaths(reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unseen = reason
}

// refuses returns the reason why the program cannot have a view, if there is one.
func (p *program) refuses(view tree.View) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.plan.Missing(); err != nil && view != tree.Growth {
		return err
	} else if p.unseen != "" && view != tree.Growth && view != tree.Total {
		return fmt.Errorf("live blocks cannot be told from garbage, since %s; the total view shows all that was allocated", p.unseen)
	}
	return nil
}

// layout describes a memory that starts at that size.
func (p *program) layout(initial int64) ledger.Layout {
	traced := slices.ContainsFunc(p.plan.Hooks, func(h allocator.Hook) bool { return p.module.Funcs[h.Func].Body == nil })
	missing := p.plan.Missing() != nil
	deaths := ledger.Freed
	if p.plan.Collected() {
		deaths = ledger.Collected
	} else if p.plan.Unseen != "" {
		deaths = ledger.Unseen
	}
	return ledger.Layout{
		Deaths: deaths, Initial: initial, Static: p.static, Shared: p.module.Memory.Shared,
		Blind: missing || traced, Partial: missing || len(p.plan.Warnings) > 0,
	}
}

// Plumbing is part of ledger.Source.
func (p *program) Plumbing(frame tree.Frame) bool { return symbol.Plumbing(frame) }

// Refresh is part of ledger.Source.
func (p *program) Refresh() { p.pool.sweep() }

// Describe is part of ledger.Source.
func (p *program) Describe(profile *tree.Profile, q ledger.Query) error {
	if err := p.refuses(q.View); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	profile.Module = p.name
	profile.Warnings = slices.Concat(p.warnings, p.symbols.Warnings())
	if p.plan.Note != "" && q.View != tree.Total && q.View != tree.Growth {
		profile.Warnings = append(profile.Warnings, p.plan.Note)
	}
	return nil
}
