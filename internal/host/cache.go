package host

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
)

const (
	entryPrefix = "heapsample-module-"
	// keepUnused is how long compiled code stays in the cache after its last use.
	keepUnused = 14 * 24 * time.Hour
)

// compile makes the runtime and compiles the module. Trouble with the cache costs
// time, and nothing else.
func (h *Host) compile(ctx context.Context, settings wazero.RuntimeConfig, wasm []byte) error {
	if h.config.Cache == "" {
		return h.compileWith(ctx, settings, wasm)
	}
	// wazero files code by its own hash. A folder for each module lets a damaged
	// entry be removed alone.
	sum := crc32.Checksum(wasm, crc32.MakeTable(crc32.Castagnoli))
	entry := filepath.Join(h.config.Cache, fmt.Sprintf("%s%x-%08x", entryPrefix, len(wasm), sum))
	if now := time.Now(); os.Chtimes(entry, now, now) != nil {
		prune(h.config.Cache)
	}
	cache, cacheErr := wazero.NewCompilationCacheWithDir(entry)
	if cacheErr == nil {
		if cacheErr = h.compileWith(ctx, settings.WithCompilationCache(cache), wasm); cacheErr == nil {
			return nil
		}
	}
	_ = os.RemoveAll(entry) // if it stays, the next run is as slow as this one
	if err := h.compileWith(ctx, settings, wasm); err != nil {
		return err
	}
	h.config.Warn(fmt.Sprintf("the cache in %s is damaged or cannot be written, so the module was compiled without it", h.config.Cache))
	return nil
}

func (h *Host) compileWith(ctx context.Context, settings wazero.RuntimeConfig, wasm []byte) (err error) {
	h.runtime = wazero.NewRuntimeWithConfig(ctx, settings)
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			_ = h.runtime.Close(ctx) // it holds nothing yet
			err = fmt.Errorf("wazero cannot compile the module: %w; check it with wasm-validate", err)
		}
	}()
	h.compiled, err = h.runtime.CompileModule(ctx, wasm)
	return err
}

// prune removes old entries, as far as it can.
func prune(cache string) {
	entries, _ := os.ReadDir(cache)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && strings.HasPrefix(e.Name(), entryPrefix) && time.Since(info.ModTime()) > keepUnused {
			_ = os.RemoveAll(filepath.Join(cache, e.Name()))
		}
	}
}
