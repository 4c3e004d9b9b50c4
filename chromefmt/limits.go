package chromefmt

// The limits of Read, which bound its time and memory. Write keeps within them.
// docs/limits.md states them.
const (
	maxBytes   = 1 << 30 // of JSON, after decompression
	maxNodes   = 5_000_000
	maxSamples = 10_000_000
	maxEntries = 1_000_000 // warnings, labels and the like in the header
	maxDepth   = 20_000    // frames in a stack
	maxValue   = 4 << 20   // bytes in one frame, sample or other value
	maxNesting = 100       // of JSON inside such a value
	maxFigure  = 1 << 62   // bytes or objects in a profile

	// mostSingleSamples take about half of maxBytes.
	mostSingleSamples = 4_000_000

	// A profile compresses some 10 to 50 times, and a gzip bomb up to 1,000. The
	// ratio is judged only once the output is large.
	maxRatio   = 200
	ratioAfter = 32 << 20
)
