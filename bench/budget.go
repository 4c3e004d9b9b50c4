package main

import "time"

// A budget shares the time until a deadline among measurements that come one after another,
// so that what one leaves or overspends is spread over the rest.
type budget struct {
	// end is zero if there is no limit.
	end    time.Time
	shares int
}

// take returns when a measurement that has so many of the shares should end.
func (b *budget) take(shares int) time.Time {
	if b.end.IsZero() {
		return b.end
	}
	part := time.Until(b.end) * time.Duration(shares) / time.Duration(max(b.shares, shares))
	b.shares -= shares
	return time.Now().Add(part)
}
