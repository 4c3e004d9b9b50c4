package program

import (
	"github.com/heapsample/heapsample/internal/runtimes"
	"github.com/heapsample/heapsample/internal/runtimes/assemblyscript"
	"github.com/heapsample/heapsample/internal/runtimes/golang"
	"github.com/heapsample/heapsample/internal/runtimes/tinygo"
)

// finders has a row for each language runtime. The first to know a module has it.
var finders = []runtimes.Finder{
	golang.Find,
	tinygo.Find,
	assemblyscript.Find,
}
