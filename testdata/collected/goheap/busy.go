package main

import (
	"fmt"
	"os"
	"sync"
)

// The first two scenes go on until stdin ends, and panic if a collection has disturbed them.
func init() {
	scenes["serve"] = serve
	scenes["wait"] = wait
	scenes["spin"] = spin
}

var input [1]byte

func more() bool {
	_, err := os.Stdin.Read(input[:])
	return err == nil
}

// serve has several goroutines make garbage, and check what they still use.
func serve() {
	for round := 0; more(); round++ {
		var group sync.WaitGroup
		for range 3 {
			group.Add(1)
			go func() {
				defer group.Done()
				texts := map[int]string{}
				for i := range 5 {
					texts[i] = fmt.Sprint(round + i)
					drop(2)
				}
				for i, text := range texts {
					if text != fmt.Sprint(round+i) {
						panic("a text has changed")
					}
				}
			}()
		}
		group.Wait()
	}
}

// wait allocates nothing. It receives into a stack that has just been deep, and which a
// collection therefore moves to a smaller one.
func wait() {
	numbers := make(chan int, 1)
	for round := 1; more(); round++ {
		numbers <- round + descend(300)
		if <-numbers != round {
			panic("a number was lost")
		}
	}
}

// spin never calls its host, and allocates too slowly to set off a collection soon.
func spin() {
	for {
		for range 1000 {
			descend(1000)
		}
		sink = make([]byte, 16)
	}
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return 2 * descend(depth-1)
}
