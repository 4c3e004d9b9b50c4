package tinygo_test

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/heapsample/heapsample/internal/runtimes/tinygo"
)

// One page, with a heap from 1024: the bitmap takes (65536-1024+64)/65 = 993 bytes.
const start, metadata, blocks = 1024, 65536 - 993, (65536 - 993 - 1024) / 16

func page(bitmap ...byte) []byte {
	memory := make([]byte, 65536)
	binary.LittleEndian.PutUint32(memory[8:], metadata)
	binary.LittleEndian.PutUint32(memory[12:], blocks)
	copy(memory[metadata:], bitmap)
	return memory
}

// Block 0 is an old object, 1 is free, 2 to 4 are the fresh object, and 5 and 6 an old one.
func TestSurvivors(t *testing.T) {
	for name, c := range map[string]struct {
		nibbles, headLast bool
		bitmap            []byte
	}{
		"pairs":     {false, false, []byte{0b10_01_00_01, 0b00_10_01_10}},
		"nibbles":   {true, false, []byte{0b1000_0101, 0b0101_0010}},
		"head last": {true, true, []byte{0b1100_0001, 0b0010_0101}},
	} {
		layout := tinygo.Layout{MetadataAt: 8, BlocksAt: 12, Nibbles: c.nibbles, HeadLast: c.headLast}
		survived, err := layout.Survivors(page(c.bitmap...), start+3*16)
		if err != nil {
			t.Fatal(name, err)
		}
		for block, want := range []bool{true, false, false, false, false, true, true, false} {
			if survived(start+16*uint64(block)) != want {
				t.Errorf("%s: block %d is wrong", name, block)
			}
		}
	}
}

func TestAnotherLayoutIsRefused(t *testing.T) {
	for name, layout := range map[string]tinygo.Layout{
		"the fresh object is free": {MetadataAt: 8, BlocksAt: 12},
		"swapped":                  {MetadataAt: 12, BlocksAt: 8},
		"zeros":                    {MetadataAt: 100, BlocksAt: 104},
		"outside memory":           {MetadataAt: 65534, BlocksAt: 12},
	} {
		if _, err := layout.Survivors(page(), start); !errors.Is(err, tinygo.ErrMismatch) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
