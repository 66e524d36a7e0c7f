// Busy goroutines on small stacks, and enough memory that the default would be to fork.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
)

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
