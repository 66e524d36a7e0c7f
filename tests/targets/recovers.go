// recovers [fault|panic]: recovers from many faults, and then fails in one of two ways.
package main

import "os"

var nowhere *int

func harmless() {
	defer func() { recover() }()
	*nowhere = 1
}

//go:noinline
func fatal() {
	*nowhere = 2
}

func main() {
	for i := 0; i < 1000; i++ {
		harmless()
	}
	if len(os.Args) > 1 && os.Args[1] == "fault" {
		fatal()
	}
	if len(os.Args) > 1 {
		panic("for another reason")
	}
}
