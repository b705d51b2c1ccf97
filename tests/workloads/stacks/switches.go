// Spends time wherever Go changes stacks: in growing one, on the system stack, in C, and back in Go from C.
package main

/*
#include <stdlib.h>
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
__attribute__((noinline)) static void sort_in_c(void) {
	static int numbers[20000];
	for (int i = 0; i < 20000; i++)
		numbers[i] = i * 7919 % 20011;
	qsort(numbers, 20000, sizeof(int), compare);
	__asm__ volatile("");
}
void calledBack(void);
__attribute__((noinline)) static void call_back(void) { calledBack(); __asm__ volatile(""); }
*/
import "C"

import (
	"os"
	"runtime"
	"syscall"
)

var sink int

//go:noinline
func grow(depth int) int {
	var room [200]int
	if depth > 0 {
		room[depth%200] = grow(depth - 1)
	}
	return room[sink%200]
}

//go:noinline
func growStack() {
	done := make(chan int)
	go func() { done <- grow(100) }()
	<-done
}

//go:noinline
func onSystemStack() {
	var statistics runtime.MemStats
	runtime.ReadMemStats(&statistics)
}

//go:noinline
func inC() { C.sort_in_c() }

//go:noinline
func throughC(done chan int) {
	C.call_back()
	done <- 0
}

//go:noinline
func callBackOnNewStack() {
	done := make(chan int)
	go throughC(done)
	<-done
}

//export calledBack
func calledBack() {
	grow(20) // moves the stack from under the call into C
	countInGo()
}

//go:noinline
func countInGo() {
	for i := 0; i < 1000000; i++ {
		sink += i & 1
	}
}

func cpuNanoseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func main() {
	each := int64(2e8)
	if len(os.Args) > 1 {
		each /= 10
	}
	for _, work := range []func(){growStack, onSystemStack, inC, callBackOnNewStack} {
		for end := cpuNanoseconds() + each; cpuNanoseconds() < end; {
			work()
		}
	}
}
