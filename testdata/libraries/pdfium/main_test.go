package main

import (
	"strings"
	"testing"
)

func TestTheFunctionThatForgetsHoldsEverything(t *testing.T) {
	profile := record()
	held := map[string]float64{}
	for _, f := range profile.Rank() {
		held[f.Name[strings.LastIndex(f.Name, ".")+1:]] = f.Total.Bytes
	}
	const rectangles = 200 * pages
	if forgot := held["forgetsItsPages"]; forgot < 100*rectangles || forgot != profile.Root.Total().Bytes || held["closesItsPages"] != 0 {
		t.Errorf("of %v bytes, the function that forgets holds %v and its sibling %v", profile.Root.Total().Bytes, forgot, held["closesItsPages"])
	}
}
