package jshost

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/heapsample/heapsample/internal/atomicfile"
	"github.com/heapsample/heapsample/internal/program"
)

const (
	entryPrefix = "heapsample-rewritten-"
	// keepUnused is how long a module stays in the cache after its last use.
	keepUnused = 14 * 24 * time.Hour
)

// A cacheEntry is the path of a rewritten module, which a checksum follows. It is "" if there
// is no cache. Trouble here costs time and nothing else, so errors are dropped.
type cacheEntry string

// cacheEntryFor names the entry for all that decides how a module is rewritten, including this
// build of heapsample.
func cacheEntryFor(cache, key string, config program.Config) cacheEntry {
	executable, _ := os.Executable()
	self, err := os.Stat(executable)
	if cache == "" || err != nil {
		return ""
	}
	sum := sha256.New()
	_, _ = fmt.Fprintf(sum, "%s %d %d %#v %t", key, self.Size(), self.ModTime().UnixNano(), config.Options, config.AllowNoAllocator)
	for _, symbols := range config.Symbols {
		_, _ = fmt.Fprintf(sum, " %x", sha256.Sum256(symbols))
	}
	return cacheEntry(filepath.Join(cache, fmt.Sprintf("%s%x", entryPrefix, sum.Sum(nil)[:16])))
}

// read returns nil if the entry is missing or damaged.
func (e cacheEntry) read() []byte {
	data, _ := os.ReadFile(string(e))
	end := len(data) - crc32.Size
	if end <= 0 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil
	}
	_ = os.Chtimes(string(e), time.Time{}, time.Now())
	return data[:end]
}

// write also removes the entries that have long been unused.
func (e cacheEntry) write(wasm []byte) {
	folder := filepath.Dir(string(e))
	if e == "" || os.MkdirAll(folder, 0o700) != nil {
		return
	}
	others, _ := os.ReadDir(folder)
	for _, other := range others {
		if info, err := other.Info(); err == nil && strings.HasPrefix(other.Name(), entryPrefix) && time.Since(info.ModTime()) > keepUnused {
			cacheEntry(filepath.Join(folder, other.Name())).remove()
		}
	}
	_ = atomicfile.Write(string(e), func(w io.Writer) error {
		if _, err := w.Write(wasm); err != nil {
			return err
		}
		return binary.Write(w, binary.LittleEndian, crc32.ChecksumIEEE(wasm))
	})
}

func (e cacheEntry) remove() { _ = os.Remove(string(e)) }
