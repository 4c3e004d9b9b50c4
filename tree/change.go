package tree

import "math"

// A Change is one figure in two profiles.
type Change struct {
	Before, After Estimate

	// Before is shared and lost together, and After is shared and gained. The
	// three rest on different samples, so their errors are independent.
	shared, lost, gained Estimate
	// The variance that each profile may hide: see unseen.
	unseenBefore, unseenAfter float64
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
		Variance: c.gained.Variance + c.unseenAfter + factor*factor*(c.lost.Variance+c.unseenBefore) + rest*rest*c.shared.Variance,
		Samples:  c.gained.Samples + c.lost.Samples,
	}
}

// Noise reports whether the net change is within two standard errors of zero.
// Sampling alone takes a figure further than that at most about one time in 20.
func (c Change) Noise() bool {
	net := c.Net()
	return math.Abs(net.Bytes) <= 2*net.StdErr()
}

// unseen is the variance to add to any figure of p before judging it. A figure's
// own variance comes from the samples that were taken, so a site with none looks
// exactly empty, though a block of four intervals is missed one time in 55. Twice
// the squared interval is what it takes to hold the rate of false alarms near its
// stated level for blocks of every size.
func unseen(p *Profile) float64 {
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
	return 2 * interval * interval
}
