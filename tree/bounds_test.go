package tree

import (
	"math"
	"testing"
)

func TestBoundsBeginNearALoneSample(t *testing.T) {
	const interval = 512 << 10
	for size := 16.0; size < 64<<20; size *= 1.5 {
		chance := -math.Expm1(-size / interval)
		e := Estimate{Bytes: size / chance, Variance: size * size * (1 - chance) / (chance * chance), Samples: 1}
		if low, _ := e.Bounds(interval); low > size+0.01 || low < size-0.6*interval {
			t.Errorf("with one block of %.0f bytes, the range begins at %.0f", size, low)
		}
	}
}
