package tree

import "math"

// An Estimate is an unbiased figure for some set of blocks, with its error.
//
// At a mean interval R, a block of size s is sampled with probability
// p = 1 - exp(-s/R). Each sample adds s/p to Bytes, 1/p to Objects and
// s²(1-p)/p² to Variance. The figures are rounded only for output: rounding
// the count of each sample is off by up to a third for blocks near R in size.
type Estimate struct {
	Bytes   float64
	Objects float64
	// Variance is that of Bytes. It is 0 for an exact figure.
	Variance float64
	// Samples is how many samples the figures rest on. Below about ten, the
	// variance is itself unreliable.
	Samples int64
}

// Add returns the estimate for the blocks of e and of other together.
func (e Estimate) Add(other Estimate) Estimate {
	return Estimate{e.Bytes + other.Bytes, e.Objects + other.Objects, e.Variance + other.Variance, e.Samples + other.Samples}
}

// StdErr returns the standard error of Bytes. Given many samples, the truth lies
// within two of them about 95 times in 100. [Estimate.Bounds] holds for few too.
func (e Estimate) StdErr() float64 { return math.Sqrt(e.Variance) }
