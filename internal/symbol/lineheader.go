package symbol

import "encoding/binary"

// saneLineHeader reports whether a DWARF 5 line table holds as many directories
// and files as it claims. debug/dwarf allocates for the claim, and running out of
// memory is the one failure that cannot be recovered from.
func saneLineHeader(section []byte, offset int64) bool {
	const versionAt, opcodeBaseAt, dwarf64 = 4, 17, 0xffffffff
	if offset < 0 || offset+versionAt+2 > int64(len(section)) {
		return false
	}
	c := cursor{data: section[offset:]}
	if binary.LittleEndian.Uint32(c.data) == dwarf64 {
		return false // of no use in a module under 4 GiB
	}
	if binary.LittleEndian.Uint16(c.data[versionAt:]) < 5 {
		return true
	}
	c.skip(opcodeBaseAt)
	c.skip(max(c.byte(), 1) - 1)
	for range 2 { // directories, then files
		forms := make([]uint64, c.byte())
		for i := range forms {
			c.number() // what the value means
			forms[i] = c.number()
		}
		for n := c.number(); n > 0 && !c.failed; n-- {
			c.failed = len(forms) == 0
			for _, form := range forms {
				c.skipValue(form)
			}
		}
	}
	return !c.failed
}

// A cursor steps through bytes. Once it has failed it stays failed.
type cursor struct {
	data   []byte
	failed bool
}

func (c *cursor) skip(n uint64) {
	if n > uint64(len(c.data)) {
		c.data, c.failed = nil, true
		return
	}
	c.data = c.data[n:]
}

func (c *cursor) byte() (b uint64) {
	if len(c.data) > 0 {
		b = uint64(c.data[0])
	}
	c.skip(1)
	return b
}

func (c *cursor) number() uint64 {
	value, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.data, c.failed = nil, true
		return 0
	}
	c.skip(uint64(size))
	return value
}

// formSizes holds data1, data2, data4, data8, data16, strp and line_strp.
var formSizes = map[uint64]uint64{0x0b: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1e: 16, 0x0e: 4, 0x1f: 4}

func (c *cursor) skipValue(form uint64) {
	const text, block, unsigned = 0x08, 0x09, 0x0f
	switch size := formSizes[form]; {
	case size > 0:
		c.skip(size)
	case form == unsigned:
		c.number()
	case form == block:
		c.skip(c.number())
	case form == text:
		for c.byte() != 0 {
			continue
		}
	default:
		c.failed = true
	}
}
