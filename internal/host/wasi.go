package host

import (
	"context"
	"strings"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
	"github.com/tetratelabs/wazero/sys"
)

// exportWASI adds wazero's WASI, with two changes. All threads share the first
// instance's files. And proc_exit leaves the instance open, to be looked at.
func (h *Host) exportWASI(ctx context.Context, builder wazero.HostModuleBuilder) error {
	plain, err := wasi_snapshot_preview1.NewBuilder(h.runtime).Compile(ctx)
	if err != nil {
		return err
	}
	var files sync.Mutex
	for name, def := range plain.ExportedFunctions() {
		f := def.GoFunction().(api.GoModuleFunction).Call
		switch {
		case name == "proc_exit":
			f = func(_ context.Context, _ api.Module, stack []uint64) { panic(sys.NewExitError(uint32(stack[0]))) }
		case h.threaded():
			f = h.shared(name, f, &files)
		case h.config.Collector != nil:
			f = h.config.Collector.around(f)
		}
		builder.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(f), def.ParamTypes(), def.ResultTypes()).Export(name)
	}
	return nil
}

// shared makes a WASI function act on the first instance. wazero's table of files
// is not safe for concurrent use, so calls take turns, except those that may wait
// for ever.
func (h *Host) shared(name string, f api.GoModuleFunc, files *sync.Mutex) api.GoModuleFunc {
	usesFiles := strings.HasPrefix(name, "fd_") || strings.HasPrefix(name, "path_") || strings.HasPrefix(name, "sock_")
	return func(ctx context.Context, caller api.Module, stack []uint64) {
		if usesFiles && (name != "fd_read" || uint32(stack[0]) != 0) {
			files.Lock()
			defer files.Unlock()
		}
		if main := h.Main(); main != nil {
			caller = main
		}
		f(ctx, caller, stack)
	}
}
