package host

import (
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	entryPrefix = "heapsample-module-"
	sealSuffix  = ".crc"
	// keepUnused is how long compiled code stays in the cache after its last use.
	keepUnused = 14 * 24 * time.Hour
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A cacheEntry is the folder in which wazero keeps one guest's compiled code, so
// that it can be checked and removed alone. Trouble here costs time and nothing
// else, so most errors are dropped.
type cacheEntry string

func openCacheEntry(cache string, wasm []byte) cacheEntry {
	entry := filepath.Join(cache, fmt.Sprintf("%s%x-%08x", entryPrefix, len(wasm), crc32.Checksum(wasm, castagnoli)))
	if now := time.Now(); os.Chtimes(entry, now, now) == nil {
		return cacheEntry(entry)
	}
	others, _ := os.ReadDir(cache)
	for _, e := range others {
		if info, err := e.Info(); err == nil && strings.HasPrefix(e.Name(), entryPrefix) && time.Since(info.ModTime()) > keepUnused {
			cacheEntry(filepath.Join(cache, e.Name())).remove()
		}
	}
	return cacheEntry(entry)
}

func (e cacheEntry) remove() { _ = os.RemoveAll(string(e)) }

// abandon removes an entry that has nothing finished in it, so that no temporary file
// is left there, and none can be made.
func (e cacheEntry) abandon() {
	if e != "" && len(e.files()) == 0 {
		e.remove()
	}
}

// files lists what wazero has finished writing.
func (e cacheEntry) files() (paths []string) {
	versions, _ := os.ReadDir(string(e))
	for _, version := range versions {
		files, _ := os.ReadDir(filepath.Join(string(e), version.Name()))
		for _, f := range files {
			if filepath.Ext(f.Name()) == "" {
				paths = append(paths, filepath.Join(string(e), version.Name(), f.Name()))
			}
		}
	}
	return paths
}

// seal puts a checksum beside each new file. wazero has one only for the machine
// code, not for the tables that say which function and line an address is in.
func (e cacheEntry) seal() {
	for _, path := range e.files() {
		if _, err := os.Stat(path + sealSuffix); err != nil {
			_ = os.WriteFile(path+sealSuffix, []byte(checksum(path)), 0o600)
		}
	}
}

// intact reports whether every file matches its seal. One that another process has
// only just written has none.
func (e cacheEntry) intact() bool {
	for _, path := range e.files() {
		if seal, _ := os.ReadFile(path + sealSuffix); len(seal) > 0 && string(seal) != checksum(path) {
			return false
		}
	}
	return true
}

func checksum(path string) string {
	sum := crc32.New(castagnoli)
	if f, err := os.Open(path); err == nil {
		_, _ = io.Copy(sum, f)
		_ = f.Close()
	}
	return fmt.Sprintf("%08x", sum.Sum32())
}
