// Busy goroutines on small stacks, and enough memory that the default would be to fork.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// As in hazard_memory.c.
var counters [256]*uintptr

func count() {
	for value := uintptr(1); ; value++ {
		for _, counter := range &counters {
			atomic.StoreUintptr(counter, value)
		}
		if value%128 == 0 {
			time.Sleep(100 * time.Microsecond)
		}
	}
}

func sum(n int) int {
	if n == 0 {
		return 0
	}
	return n + sum(n-1)
}

func main() {
	const setPtracer, anyone = 0x59616d61, ^uintptr(0)
	heap := make([]byte, 260<<20)
	for i := 0; i < len(heap); i += 4096 {
		heap[i] = 1
	}
	for i := range counters {
		counters[i] = (*uintptr)(unsafe.Pointer(&heap[i<<20+8]))
	}
	go count()
	for i := 0; i < 64; i++ {
		go func() {
			for sum(20) == 210 {
			}
			panic("harmed")
		}()
	}
	syscall.Syscall(syscall.SYS_PRCTL, setPtracer, anyone, 0)
	fmt.Println("ready")
	io.ReadAll(os.Stdin)
	runtime.KeepAlive(heap)
	fmt.Println("ok")
}
