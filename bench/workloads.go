package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/sys"
)

// A workload is a guest and what it is asked to do.
type workload struct {
	name, module string
	// args makes it a WASI command. folder returns the one it sees at /, which may be
	// the empty one given.
	args   []string
	folder func(scratch string) (string, error)
	// forWzprof says that wzprof can run it. It takes only commands, and fails on today's Go.
	forWzprof bool
	// setUp is not timed, and may be nil.
	setUp, run func(g *guest)
}

var workloads = []workload{
	{name: "slots", module: "slots", args: []string{"1000000"}, forWzprof: true, run: runCommand},
	{name: "loop", module: "reactor", run: func(g *guest) { g.call("loop", 1_000_000) }},
	{
		name: "large-heap", module: "reactor",
		setUp: func(g *guest) { g.call("turn_over", 1_000_000, 0) },
		run:   func(g *guest) { g.call("turn_over", 1_000_000, 500_000) },
	},
	{name: "deep-stacks", module: "reactor", run: func(g *guest) { g.call("deep_loop", 100, 1_000_000) }},
	{name: "two-threads", module: "threads", run: func(g *guest) { g.call("run", 2, 200_000) }},
	{
		name: "flite", module: "flite", folder: fliteText, run: runCommand,
		args: []string{"-f", "/a.txt", "-o", "/a.wav"}, forWzprof: true,
	},
	{name: "ruby", module: "ruby-debug", setUp: startRuby, run: runRuby},
	{name: "dprint", module: "dprint", setUp: startDprint, run: runDprint},
	{name: "gofmt-tinygo", module: "gofmt-tinygo", setUp: func(g *guest) { g.call("_initialize") }, run: runTinyGofmt},
	{name: "gofmt", module: "gofmt", args: []string{"-l", "/"}, folder: goSource, run: runCommand},
}

// A guest is an instance. Its first error sticks.
type guest struct {
	ctx    context.Context
	module api.Module
	err    error
}

// call calls the export of that name or, failing that, with that prefix.
func (g *guest) call(name string, params ...uint64) (result uint32) {
	if g.err != nil {
		return 0
	}
	f := g.module.ExportedFunction(name)
	if f == nil {
		for export := range g.module.ExportedFunctionDefinitions() {
			if strings.HasPrefix(export, name) {
				f = g.module.ExportedFunction(export)
			}
		}
	}
	results, err := f.Call(g.ctx, params...)
	if g.err = err; len(results) > 0 {
		result = uint32(results[0])
	}
	return result
}

func (g *guest) expect(ok bool, otherwise string) {
	if !ok && g.err == nil {
		g.err = errors.New(otherwise)
	}
}

func (g *guest) write(address uint32, data []byte) uint64 {
	g.expect(g.module.Memory().Write(address, data), "the guest gave a bad address")
	return uint64(address)
}

func runCommand(g *guest) {
	g.call("_start")
	if exit, ok := errors.AsType[*sys.ExitError](g.err); ok && exit.ExitCode() == 0 {
		g.err = nil
	}
}

func fliteText(dir string) (string, error) {
	text := strings.Repeat("The quick brown fox jumps over the lazy dog, 1234 times.\n", 10)
	return dir, os.WriteFile(filepath.Join(dir, "a.txt"), []byte(text), 0o600)
}

// goSource is a package of Go's own, which gofmt checks and does not change.
func goSource(string) (string, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	return filepath.Join(strings.TrimSpace(string(root)), "src", "go", "ast"), err
}

func rubyBytes(g *guest, data []byte) uint64 {
	return g.write(g.call("cabi_realloc", 0, 0, 4, uint64(len(data))), data)
}

func startRuby(g *guest) {
	g.call("_initialize")
	args := []string{"ruby.wasm\x00", "-EUTF-8\x00", "-e_=0\x00"}
	var list []byte
	for _, arg := range args {
		list = binary.LittleEndian.AppendUint64(list, rubyBytes(g, []byte(arg))|uint64(len(arg))<<32)
	}
	g.call("ruby-init:", rubyBytes(g, list), uint64(len(args)))
}

const rubyScript = `
index = Hash.new { |h, k| h[k] = [] }
6000.times do |i|
  line = "record #{i} " + "lorem ipsum dolor " * (1 + i % 60)
  index[i % 500] << line.upcase.split(" ", 4) if i % 3 == 0
  line.gsub("ipsum", "x").bytes.first(300)
end
` + "\x00"

func runRuby(g *guest) {
	result := g.call("rb-eval-string-protect", rubyBytes(g, []byte(rubyScript)), uint64(len(rubyScript)))
	state, ok := g.module.Memory().ReadUint32Le(result + 4)
	g.expect(ok && state == 0, "the script raised an exception")
}

// tinyGofmtTexts are made once, so that their making is not timed with each run.
var tinyGofmtTexts = sync.OnceValues(func() (text, want []byte) {
	text, want = []byte("package p\n"), []byte("package p\n")
	for i := range 3000 {
		text = fmt.Appendf(text, "\nfunc f%d( a,b int )int{\nreturn a+b*%[1]d}\n", i)
		want = fmt.Appendf(want, "\nfunc f%d(a, b int) int {\n\treturn a + b*%[1]d\n}\n", i)
	}
	return text, want
})

func runTinyGofmt(g *guest) {
	text, want := tinyGofmtTexts()
	g.write(g.call("alloc", uint64(len(text))), text)
	g.call("format")
	got, _ := g.module.Memory().Read(g.call("output_ptr"), g.call("output_len"))
	g.expect(bytes.Equal(got, want), "the text was not formatted as gofmt would")
}

func dprintBytes(g *guest, text string) {
	g.write(g.call("clear_shared_bytes", uint64(len(text))), []byte(text))
}

func startDprint(g *guest) {
	dprintBytes(g, `{"plugin":{},"global":{}}`)
	g.call("register_config", 1)
}

func runDprint(g *guest) {
	var text strings.Builder
	for i := range 300 {
		fmt.Fprintf(&text, "[table%d]\nname=\"item %d\"   # a comment\nvalues = [ 1,2 , %d ]\npoint={x=1,y=2}\n", i, i, i)
	}
	for range 10 {
		dprintBytes(g, "a.toml")
		g.call("set_file_path")
		dprintBytes(g, text.String())
		const changed = 1
		g.expect(g.call("format", 1) == changed, "the text was not formatted")
	}
}
