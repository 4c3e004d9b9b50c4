package unwind

import (
	"encoding/binary"
	"reflect"
	"runtime"
	"slices"
	"unsafe"

	"github.com/tetratelabs/wazero/experimental"
)

// A layout holds the offsets of fields in the compiler's call engine.
type layout struct {
	iteratorType                reflect.Type
	iterator, addresses, cursor uintptr
	stack, top, frame           uintptr
}

// layoutOf returns nil unless every field is there, with the expected type.
func layoutOf(engine reflect.Type) *layout {
	complete := engine.Kind() == reflect.Struct
	offset := func(want reflect.Type, path ...string) (sum uintptr) {
		t := engine
		for _, name := range path {
			if complete = complete && t.Kind() == reflect.Struct; !complete {
				return 0
			}
			field, ok := t.FieldByName(name)
			complete, t, sum = ok, field.Type, sum+field.Offset
		}
		complete = complete && t == want
		return sum
	}
	l := &layout{
		addresses: offset(reflect.TypeFor[[]uintptr](), "stackIteratorImpl", "retAddrs"),
		cursor:    offset(reflect.TypeFor[int](), "stackIteratorImpl", "retAddrCursor"),
		stack:     offset(reflect.TypeFor[[]byte](), "stack"),
		top:       offset(reflect.TypeFor[uintptr](), "stackTop"),
	}
	if runtime.GOARCH == "arm64" {
		l.frame = offset(reflect.TypeFor[*uint64](), "execCtx", "stackPointerBeforeGoCall")
	} else {
		l.frame = offset(reflect.TypeFor[uintptr](), "execCtx", "framePointerBeforeGoCall")
	}
	if !complete {
		return nil
	}
	iterator, _ := engine.FieldByName("stackIteratorImpl")
	l.iterator, l.iteratorType = iterator.Offset, reflect.PointerTo(iterator.Type)
	return l
}

// A nativeStack is a call engine that is stopped in a listener.
type nativeStack struct {
	*layout
	engine unsafe.Pointer
}

func (l *layout) open(frames experimental.StackIterator) (nativeStack, bool) {
	v := reflect.ValueOf(frames)
	if l == nil || v.Type() != l.iteratorType {
		return nativeStack{}, false
	}
	return nativeStack{l, unsafe.Add(v.UnsafePointer(), -int(l.iterator))}, true
}

func field[T any](s nativeStack, offset uintptr) *T { return (*T)(unsafe.Add(s.engine, offset)) }

func word(stack []byte, at uintptr) uintptr {
	return uintptr(binary.LittleEndian.Uint64(stack[at : at+8]))
}

// returnAddresses appends the address of each frame, and reports whether they
// agree with the iterator's. All reads go through the stack's slice, so a wrong
// guess cannot reach other memory.
func (s nativeStack) returnAddresses(found []uintptr) ([]uintptr, bool) {
	stack := *field[[]byte](s, s.stack)
	base := uintptr(unsafe.Pointer(unsafe.SliceData(stack)))
	at, top := *field[uintptr](s, s.frame)-base, *field[uintptr](s, s.top)-base
	if top > uintptr(len(stack)) || top < 16 {
		return found, false
	}
	for at < top {
		link := at
		if runtime.GOARCH == "arm64" && at <= top-16 {
			link += 16 + word(stack, at)
		}
		if link > top-16 {
			return found, false
		}
		// On amd64, upward: the caller's frame pointer, the return address.
		address, next := word(stack, link+8), word(stack, link)-base
		if runtime.GOARCH == "arm64" {
			// Upward: the frame's size, padding, the frame, the return address, the
			// size of the arguments, the arguments.
			address, next = word(stack, link), link+16+word(stack, link+8)
		}
		if next <= at {
			return found, false
		}
		found, at = append(found, address), next
	}
	known := *field[[]uintptr](s, s.addresses)
	if len(known) == 0 || len(found) <= len(known) || !slices.Equal(found[:len(known)], known) {
		return found, false
	}
	return found[:len(found)-1], true // the last returns to Go
}

// seek moves the iterator to a return address, and reports whether wazero knows
// its function.
func (s nativeStack) seek(address uintptr, frames experimental.StackIterator) bool {
	(*field[[]uintptr](s, s.addresses))[0] = address
	*field[int](s, s.cursor) = 0
	return frames.Next()
}
