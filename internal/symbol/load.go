package symbol

import (
	"os"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// Load reads the named symbol files, for New.
func Load(_ *wasmbin.Module, _ string, named []string) (extra [][]byte, warnings []string, err error) {
	for _, path := range named {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, nil, err
		}
		extra = append(extra, data)
	}
	return extra, nil, nil
}
