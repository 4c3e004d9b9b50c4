package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/heapsample/heapsample/internal/host"
	"github.com/heapsample/heapsample/internal/report"
	"github.com/heapsample/heapsample/internal/symbol"
	"github.com/heapsample/heapsample/internal/wasmbin"
	"github.com/heapsample/heapsample/sampler"
	"github.com/heapsample/heapsample/sampler/wazeroheap"
	"github.com/heapsample/heapsample/tree"
)

var runVerb = verb{
	name:     "run",
	operands: "MODULE [guest arguments...]",
	summary:  "Run a WebAssembly module and write its heap profile",
	example:  "heapsample run -interval 512k --dir . app.wasm input.txt",
	ownsTail: true,
	setup: func(flags *pflag.FlagSet) func(console, []string) error {
		f := newRunFlags(flags)
		return func(c console, operands []string) error {
			if len(operands) == 0 {
				return errors.New(`run needs a module, as in "heapsample run app.wasm"`)
			}
			r := &run{runFlags: f, console: c, path: operands[0]}
			return r.all(operands[1:])
		}
	},
}

// A run is one guest, from its file to its profiles.
type run struct {
	*runFlags
	console
	path string

	outputs   outputs
	warnings  []string // about the set-up; they go into every profile
	profiler  *wazeroheap.Profiler
	host      *host.Host
	recording *sampler.Recording
	collector host.Collector
	snapshots int
}

func (r *run) all(guestArgs []string) error {
	// From the start, so that an early request for a snapshot kills nothing.
	requests, stopRequests := notify(snapshotSignals...)
	defer stopRequests()
	inspection, err := r.listen()
	if err != nil {
		return err
	}
	defer inspection.close()
	ctx, err := r.prepare(guestArgs)
	if err != nil {
		return err
	}
	code, err := inspection.around(func() (int, error) { return r.supervise(ctx, requests) })
	if err == nil && code != 0 {
		return exitCode(code)
	}
	return err
}

// prepare does everything that can fail before the guest starts.
func (r *run) prepare(guestArgs []string) (context.Context, error) {
	config, err := r.hostConfig(r.console, append([]string{filepath.Base(r.path)}, guestArgs...))
	if err != nil {
		return nil, err
	}
	config.Warn, config.Collector = r.warn, &r.collector
	if r.outputs, err = newOutputs(r.runFlags, r.path); err != nil {
		return nil, err
	}
	if err := r.instrument(config); err != nil {
		return nil, fmt.Errorf("%s: %w", r.path, err)
	}
	if r.recording, err = r.profiler.Start(r.options()); err != nil {
		return nil, fmt.Errorf("%s: %w", r.path, err)
	}
	if err := r.settleViews(); err != nil {
		return nil, fmt.Errorf("%s: %w", r.path, err)
	}
	if err := r.outputs.check(r.path); err != nil {
		return nil, err
	}
	ctx := r.profiler.Context(context.Background())
	progress := showProgress(r.err, "compiling "+r.path)
	config.Warn = func(warning string) {
		progress.stop()
		r.warn(warning)
	}
	r.host, err = host.New(ctx, r.profiler.Wasm(), config)
	progress.stop()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.path, err)
	}
	return ctx, nil
}

func (r *run) instrument(config host.Config) error {
	wasm, err := os.ReadFile(r.path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%w; give the path of a .wasm module", cause.Err)
	}
	m, err := wasmbin.Parse(wasm)
	if err != nil {
		return err
	}
	symbols, warnings, err := symbol.Load(m, r.path, r.symbols)
	if err != nil {
		return err
	}
	r.warnings = warnings
	r.profiler, err = wazeroheap.New(wasm, wazeroheap.Config{
		Name: filepath.Base(r.path), Symbols: symbols, Hooks: r.hooks, Tracing: r.tracing,
		AllowNoAllocator: slices.Equal(r.views, viewsFlag{tree.Growth}),
		CheckIn:          config.Collector.CheckIn,
	})
	if errors.Is(err, wazeroheap.ErrNoAllocator) {
		return fmt.Errorf("%w; --view growth works without one", err)
	} else if err != nil {
		return err
	}
	return host.CheckEntry(m, config)
}

// settleViews deals with views that the guest's runtime cannot give. One that was
// asked for by name is an error. The default gives way to the total.
func (r *run) settleViews() error {
	var kept viewsFlag
	var refusal error
	for _, view := range r.views {
		if _, err := r.recording.Snapshot(r.query(view)); err != nil {
			refusal = err
		} else {
			kept = append(kept, view)
		}
	}
	if refusal == nil {
		return nil
	}
	reason := strings.TrimPrefix(refusal.Error(), sampler.ErrNoView.Error()+": ")
	if !r.set.Changed("view") {
		kept = viewsFlag{tree.Total}
	} else if !slices.Equal(r.views, allViews) {
		return fmt.Errorf("%s: pass --view total", reason)
	}
	r.views, r.outputs.views, r.warnings = kept, kept, append(r.warnings, "there is no live view: "+reason)
	return nil
}

func (r *run) say(format string, args ...any) {
	fmt.Fprintf(r.err, "heapsample: "+format+"\n", args...)
}

func (r *run) warn(warning string) { r.say("warning: %s", report.Text(warning)) }
