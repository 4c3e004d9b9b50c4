package tree

import "time"

// An Account divides linear memory into parts that add up to Size.
type Account struct {
	Size int64
	// Static is the module's data and its stack.
	Static Part
	// Live is the blocks in use.
	Live Part
	// Held is what the allocator has and does not use: free lists, headers,
	// padding, and initial memory that it has not yet handed out.
	Held Part
	// Outside is what was grown by code other than the allocator.
	Outside Part
	// Instances counts the open instances whose memories are added up here.
	Instances int
}

// A Part is one line of an Account.
type Part struct {
	Bytes     int64
	Certainty Certainty
}

// Certainty says how far a Part can be trusted.
type Certainty string

// The degrees of certainty, from best to worst.
const (
	Exact     Certainty = "exact"
	Estimated Certainty = "estimated"
	// Unknown marks a part that could not be told from its neighbour: the two
	// are right only as a sum.
	Unknown Certainty = "unknown"
)

// A Timeline is the heap at evenly spaced moments of a recording.
type Timeline struct {
	// Sites names the functions that held the most, largest first.
	Sites  []string
	Points []Point
}

// A Point is one moment of a Timeline.
type Point struct {
	// Time counts from the start of the recording, or from its first instance if
	// that came later.
	Time time.Duration
	// Live is the estimate of live bytes, and Memory the size of linear memory.
	Live, Memory int64
	// Sites holds the share of Live for each of the timeline's Sites.
	Sites []int64
}
