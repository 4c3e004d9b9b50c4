package ledger

// A Parker is a Mirror whose thread can keep one freed address back, in place of
// reporting it. That halves the calls of exact mode.
//
// The ledger looks at the address before it does or shows anything that the free
// would change. Only the thread's own calls clear it, and to free it twice is
// harmless, because a new sample at that address comes with such a call.
type Parker interface {
	// Parked returns the address, or 0 if there is none.
	Parked() uint64
	// Reset forgets the address, and says whether another may be kept.
	Reset(allow bool)
}

// unpark frees the parked block, in a call from the heap's one thread.
func (h *Heap) unpark() {
	if h.parker == nil {
		return
	}
	h.freeParked()
	// A watcher and a timeline must hear of a free when it happens.
	allow := h.exact.Load() > 0
	for _, b := range h.books {
		allow = allow && b.recording.options.Watch == nil && b.recording.timeline == nil
	}
	if allow || h.parking {
		h.parking = allow
		h.parker.Reset(allow)
	}
}

func (h *Heap) freeParked() {
	if h.parking {
		if address := h.parker.Parked(); address != 0 {
			h.free(address)
		}
	}
}

// freeParked brings the recording's books up to date, from any goroutine.
func (r *Recording) freeParked() {
	for b := range r.books {
		if b.heap != nil {
			b.heap.freeParked()
		}
	}
}
