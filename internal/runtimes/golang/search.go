package golang

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/heapsample/heapsample/internal/wasmbin"
)

// A search finds what is needed in a runtime, and keeps the first thing amiss.
type search struct {
	*table
	m        *wasmbin.Module
	elements []uint32
	pcs      map[string]uint64
	sp, g    uint32 // globals
	err      error
}

func (s *search) index() {
	for i := range s.count {
		pc := (firstFunction + i) << placeBits
		// An ABI wrapper shares its function's name, and comes later.
		if name := s.name(s.functionAt(pc)); bytes.HasPrefix(name, []byte("runtime.")) && s.pcs[string(name)] == 0 {
			s.pcs[string(name)] = pc
		}
	}
}

func (s *search) require(ok bool, format string, args ...any) {
	if !ok && s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

func (s *search) pc(name string) uint64 {
	s.require(s.pcs[name] != 0, "%s is missing", name)
	return max(s.pcs[name], firstFunction<<placeBits)
}

// taking is pc for a function whose arguments are read or written. With its results
// they must fill one of those numbers of words.
func (s *search) taking(name string, words ...uint64) uint64 {
	pc := s.pc(name)
	s.require(slices.Contains(words, s.field(s.functionAt(pc), funcArgs)/8), "%s takes other arguments than expected", name)
	return pc
}

func (s *search) wasmFunc(name string) uint32 {
	f := s.elements[s.pc(name)>>placeBits-firstFunction]
	s.require(s.m.Funcs[f].Body != nil && s.m.Signature(f).IsI32(1, 1), "%s is not called as Go functions are", name)
	return f
}

func (s *search) code(name string) (code []wasmbin.Instr) {
	for in := s.m.Instrs(s.wasmFunc(name)); in.Next(); {
		code = append(code, in.Instr)
	}
	return code
}

// callIn returns the return address of a call, which the caller stores just before
// it, or 0 if there is no such call. It ties both names to the code.
func (s *search) callIn(caller, callee string) (pc uint64) {
	target, own := int64(s.wasmFunc(callee)), s.pc(caller)>>placeBits
	for _, in := range s.code(caller) {
		if in.Op == wasmbin.I64Const && uint64(in.A)>>placeBits == own {
			pc = uint64(in.A)
		} else if in.Op == wasmbin.Call && in.A == target {
			return pc
		}
	}
	return 0
}

func isConstant(in wasmbin.Instr) bool { return in.Op == wasmbin.I32Const || in.Op == wasmbin.I64Const }

func (s *search) runtime(version string) *Runtime {
	r := &Runtime{
		Version: version, table: s.table,
		Return:  uint32(s.taking("runtime.systemstack_switch", 0) >> placeBits),
		wrapper: s.kind(s.functionAt(s.pc("runtime.deferreturn"))),
		goexit:  s.pc("runtime.goexit"), main: s.pc("runtime.main"),
		systemstack: s.pc("runtime.systemstack"), morestack: s.pc("runtime.morestack"), mcall: s.taking("runtime.mcall", 1),
		setBucket: s.taking("runtime.setprofilebucket", 2), gcStart: s.taking("runtime.gcStart", 3),
		sweepOne: s.pc("runtime.sweepone"), enableUser: s.taking("runtime.schedEnableUser", 1), yield: s.taking("runtime.gosched_m", 1),
		landing: s.callIn("runtime.forcegchelper", "runtime.gcStart"),
	}
	s.require(s.frameSize(r.landing) >= 24 && s.frameSize(r.landing) <= 128, "runtime.forcegchelper has an unexpected frame")
	for _, p := range probes {
		s.taking(p.name, p.args...)
		s.require(p.caller == "" || s.callIn(p.caller, p.name) != 0, "%s does not call %s", p.caller, p.name)
		r.Probes = append(r.Probes, Probe{p.point, s.wasmFunc(p.name), p.name, p.role, p.purpose})
	}
	r.SP, r.G = s.registers("runtime.profilealloc")
	sp, g := s.registers("runtime.setprofilebucket")
	s.require(sp == r.SP && g == r.G, "its functions do not agree on the stack pointer")
	s.sp, s.g = sp, g
	r.layout = s.findLayout()
	s.checkFunctions()
	return r
}

// registers returns the globals that a function compares in its stack check.
func (s *search) registers(name string) (sp, g uint32) {
	var globals []uint32
	for _, in := range s.code(name) {
		if in.Op == wasmbin.GlobalGet && in.A < int64(len(s.m.Globals)) && !slices.Contains(globals, uint32(in.A)) {
			globals = append(globals, uint32(in.A))
		}
	}
	is := func(i int, t wasmbin.ValType) bool {
		return i < len(globals) && s.m.Globals[globals[i]].Mutable && s.m.Globals[globals[i]].Type == t
	}
	if !is(0, wasmbin.I32) || !is(1, wasmbin.I64) {
		s.require(false, "%s does not check its stack", name)
		return 0, 0
	}
	return globals[0], globals[1]
}
