package tree

import "math"

// A Change is one figure in two profiles.
type Change struct {
	Before, After Estimate

	// Before is shared and lost together, and After is shared and gained. The
	// three rest on different samples, so their errors are independent.
	shared, lost, gained          Estimate
	intervalBefore, intervalAfter float64
}

// Net returns After less Before. Its Bytes and Objects are negative for a fall.
func (c Change) Net() Estimate { return c.Excess(1) }

// Excess returns After less factor times Before: Excess(1.05) is the growth
// beyond 5%. Samples that the two profiles share cancel, and so does their error.
// The variance allows for blocks that neither profile happened to sample.
func (c Change) Excess(factor float64) Estimate {
	rest := 1 - factor
	return Estimate{
		Bytes:    c.gained.Bytes - factor*c.lost.Bytes + rest*c.shared.Bytes,
		Objects:  c.gained.Objects - factor*c.lost.Objects + rest*c.shared.Objects,
		Variance: cautious(c.gained, c.intervalAfter) + factor*factor*cautious(c.lost, c.intervalBefore) + rest*rest*c.shared.Variance,
		Samples:  c.gained.Samples + c.lost.Samples,
	}
}

// Noise reports whether the net change is within two standard errors of zero.
// Sampling alone takes a figure further than that at most about one time in 20.
func (c Change) Noise() bool {
	net := c.Net()
	return math.Abs(net.Bytes) <= 2*net.StdErr()
}

// cautious returns the variance by which to judge a figure. Its own variance comes
// from the samples that were taken, and is too small in two cases. The constants
// keep false alarms near their stated rate for blocks of any
// size, as the tests of "heapsample check" measure.
func cautious(e Estimate, interval float64) float64 {
	// A site with no samples looks exactly empty.
	empty := 2 * interval * interval
	// Blocks of several intervals are nearly always sampled, so their error is
	// mostly 0 and now and then a whole block: a long tail for its variance. The
	// last term is 0 for small blocks, whose variance is interval times bytes.
	missed := min(8*e.Variance, 10*interval*interval, max(0, interval*e.Bytes-e.Variance))
	return e.Variance + empty + missed
}

// intervalOf returns p's interval, a bound on it if it is not stated, or 0 if p is
// exact.
func intervalOf(p *Profile) float64 {
	if p.Interval == 1 || p.View == Growth {
		return 0
	}
	interval := float64(p.Interval)
	if interval == 0 {
		// For small blocks, the variance is the interval times the bytes.
		p.Root.Walk(func(path []*Node) {
			if self := path[len(path)-1].Self; self.Bytes > 0 {
				interval = max(interval, self.Variance/self.Bytes)
			}
		})
	}
	if interval == 0 {
		interval = 512 << 10 // the default, both here and in Node
	}
	return interval
}
