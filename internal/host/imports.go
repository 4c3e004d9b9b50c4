package host

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/emscripten"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// The host's own modules are named with this prefix. The guest reaches them
// through shims, which add what they lack.
const (
	hidden      = "heapsample:"
	trapModule  = hidden + "trap"
	trapMissing = "missing"
)

func (h *Host) provideImports(ctx context.Context) error {
	byModule := map[string][]int{}
	for i, entry := range h.module.Imports {
		byModule[entry.Module] = append(byModule[entry.Module], i)
	}
	_, err := h.runtime.NewHostModuleBuilder(trapModule).NewFunctionBuilder().WithFunc(func(i uint32) {
		entry := h.module.Imports[i]
		panic(fmt.Errorf("the guest called the import %s.%s, which heapsample cannot supply", entry.Module, entry.Name))
	}).Export(trapMissing).Instantiate(ctx)
	if err != nil {
		return err
	}
	var functions, globals []string
	for _, name := range slices.Sorted(maps.Keys(byModule)) {
		supplied, err := h.supply(ctx, name)
		if err != nil {
			return err
		}
		s := newShim(h.module, byModule[name], supplied.ExportedFunctionDefinitions(), h.config.Lenient)
		if _, err := h.runtime.InstantiateWithConfig(ctx, s.wasm(), bare().WithName(name)); err != nil {
			return err
		}
		functions, globals = append(functions, s.trapping...), append(globals, s.zeroed...)
	}
	if len(functions) > 0 {
		h.config.Warn("these imports cannot be supplied, and trap if called: " + strings.Join(functions, ", "))
	}
	if len(globals) > 0 {
		h.config.Warn("these imported globals cannot be supplied, and are zero: " + strings.Join(globals, ", "))
	}
	return nil
}

// supply instantiates the functions that the host has for an import module.
func (h *Host) supply(ctx context.Context, name string) (api.Module, error) {
	builder := h.runtime.NewHostModuleBuilder(hidden + name)
	switch name {
	case wasi_snapshot_preview1.ModuleName:
		if err := h.exportWASI(ctx, builder); err != nil {
			return nil, err
		}
	case "wasi":
		builder.NewFunctionBuilder().WithFunc(h.spawn).Export("thread-spawn")
	case "env":
		h.exportAssemblyScript(builder)
		if err := exportEmscripten(h.compiled, builder); err != nil {
			return nil, err
		}
	}
	return builder.Instantiate(ctx)
}

// exportEmscripten adds the trampolines that Emscripten's setjmp and longjmp use.
func exportEmscripten(guest wazero.CompiledModule, builder wazero.HostModuleBuilder) error {
	for _, f := range guest.ImportedFunctions() {
		if _, name, _ := f.Import(); strings.HasPrefix(name, "invoke_") && len(f.ParamTypes()) == 0 {
			return nil // not Emscripten's, and wazero would panic on it
		}
	}
	exporter, err := emscripten.NewFunctionExporterForModule(guest)
	if err == nil {
		exporter.ExportFunctions(builder)
	}
	return err
}

// isNotice reports whether an import only tells the host something, and so may do
// nothing.
func isNotice(entry wasmbin.Import, signature wasmbin.FuncType) bool {
	return entry.Module == "env" && len(signature.Results) == 0 && slices.ContainsFunc(
		[]string{"emscripten_notify_memory_growth", "emscripten_trace_", "emscripten_memprof_"},
		func(prefix string) bool { return strings.HasPrefix(entry.Name, prefix) })
}
