package ledger

import (
	"context"
	"encoding/binary"
	"maps"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/heapsample/heapsample/tree"
)

// Truncated is the entry of a stack that stands for frames left out.
const Truncated = ^uint64(0)

// The labels that the ledger gives.
const (
	instanceLabel = "instance"
	threadLabel   = "thread"
)

// A bucket holds the tallies of one stack with one set of labels.
type bucket struct {
	stack  []uint64
	labels map[string]string
	number uint64 // in order of first use

	total, grown tree.Estimate
	gauges       [numMoments]gauge
	site         *site
	pruned       bool
}

type label struct{ key, value string }

// buckets finds buckets by stack and labels.
type buckets struct {
	byKey   map[string]*bucket
	pruneAt int
}

const recentStacks = 256

// A recentBucket saves building the key of a stack that has come before.
type recentBucket struct {
	id     uint64
	bucket *bucket
}

func (c *clock) bucket(t *Thread, origin *Origin) *bucket {
	if origin.ID == 0 || hasLabels(origin.Context) {
		return c.book.bucket(t, origin)
	}
	if c.recent == nil {
		c.recent = new([recentStacks]recentBucket)
	}
	recent := &c.recent[origin.ID%recentStacks]
	if recent.id != origin.ID || recent.bucket.pruned {
		*recent = recentBucket{origin.ID, c.book.bucket(t, origin)}
	}
	return recent.bucket
}

func hasLabels(ctx context.Context) (some bool) {
	pprof.ForLabels(ctx, func(string, string) bool {
		some = true
		return false
	})
	return some
}

// bucket returns the bucket for a request.
func (b *book) bucket(t *Thread, origin *Origin) *bucket {
	r := b.recording
	r.scratch.labels = r.scratch.labels[:0]
	add := func(key, value string) bool {
		if value != "" {
			r.scratch.labels = append(r.scratch.labels, label{key, value})
		}
		return true
	}
	add(instanceLabel, b.name)
	add(threadLabel, t.label)
	if origin.Context != nil {
		pprof.ForLabels(origin.Context, add)
	}
	r.scratch.stack = shorten(r.scratch.stack[:0], origin.Stack, Truncated, r.options.Depth)
	return b.find(r, r.scratch.stack, r.scratch.labels)
}

// shorten appends a stack, innermost entry first, with at most depth entries of
// its own: both ends stay, around one gap. The stack may have a gap already.
func shorten[T comparable](to, stack []T, gap T, depth int) []T {
	inner, outer := (depth+1)/2, depth/2
	if at := slices.Index(stack, gap); at >= 0 {
		if len(stack)-1 <= depth {
			return append(to, stack...)
		}
		inner, outer = min(inner, at), min(outer, len(stack)-1-at)
	} else if len(stack) <= depth {
		return append(to, stack...)
	}
	return append(append(append(to, stack[:inner]...), gap), stack[len(stack)-outer:]...)
}

func (bs *buckets) find(r *Recording, stack []uint64, labels []label) *bucket {
	key := binary.AppendUvarint(r.scratch.key[:0], uint64(len(labels)))
	for _, l := range labels {
		key = append(binary.AppendUvarint(key, uint64(len(l.key))), l.key...)
		key = append(binary.AppendUvarint(key, uint64(len(l.value))), l.value...)
	}
	for _, location := range stack {
		key = binary.LittleEndian.AppendUint64(key, location)
	}
	r.scratch.key = key
	if found := bs.byKey[string(key)]; found != nil {
		return found
	}
	bs.prune(r)
	r.bucketsEver++
	b := &bucket{stack: slices.Clone(stack), number: r.bucketsEver}
	if len(labels) > 0 {
		b.labels = make(map[string]string, len(labels))
		for _, l := range labels {
			b.labels[l.key] = l.value
		}
	}
	bs.byKey[string(key)] = b
	return b
}

// prune drops the buckets that no view needs, each time their number doubles.
func (bs *buckets) prune(r *Recording) {
	if bs.byKey == nil {
		bs.byKey = map[string]*bucket{}
	}
	if len(bs.byKey) >= bs.pruneAt {
		maps.DeleteFunc(bs.byKey, func(_ string, b *bucket) bool {
			b.pruned = !b.needed(r)
			return b.pruned
		})
		bs.pruneAt = 2*len(bs.byKey) + 1024
	}
}

func (b *bucket) needed(r *Recording) bool {
	for m := range b.gauges {
		if b.gauges[m].now.Samples > 0 || b.gauges[m].at(r.moments.epochs[m]).Samples > 0 {
			return true
		}
	}
	return b.grown.Samples > 0 || (r.options.IncludeFreed && b.total.Samples > 0)
}

func (b *bucket) labelsWithoutHeap() []label {
	var labels []label
	for key, value := range b.labels {
		if key != instanceLabel && key != threadLabel {
			labels = append(labels, label{key, value})
		}
	}
	slices.SortFunc(labels, func(a, b label) int { return strings.Compare(a.key, b.key) })
	return labels
}

// absorb adds the tallies of a bucket that has no live blocks.
func (b *bucket) absorb(old *bucket, m *moments) {
	b.total, b.grown = b.total.Add(old.total), b.grown.Add(old.grown)
	for i, epoch := range m.epochs {
		b.gauges[i] = gauge{kept: b.gauges[i].at(epoch).Add(old.gauges[i].at(epoch)), epoch: epoch}
	}
}
