package tree

// An Event is the birth or the death of a sampled block.
type Event struct {
	Freed   bool
	Address uint64
	Size    int64
	// Estimate is what the block stands for.
	Estimate
	// Ordinal is the same in both events, and in the block's Sample.
	Ordinal uint64
	// Stack is where the block was allocated, from the outermost caller inward.
	Stack []Frame
	// Labels is shared: do not modify it.
	Labels map[string]string
}
