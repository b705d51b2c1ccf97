// goroutines COUNT [churn|collect]: parks goroutines in known ways, COUNT of them on one mutex. It then prints the
// addresses of that mutex and of a channel, and Go's own dump.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

var ledger sync.Mutex
var orders = make(chan int)
var spins int

func queues() { ledger.Lock() }

func receives() { <-orders }

func sends() { make(chan int) <- 1 }

func selects() {
	select {
	case <-orders:
	case <-make(chan int):
	}
}

//go:noinline
func descends(depth int) {
	if depth == 0 {
		time.Sleep(time.Hour)
	}
	descends(depth - 1)
}

func readsFile() {
	file, other, _ := os.Pipe()
	file.Read(make([]byte, 1))
	other.Close()
}

func readsInSyscall() {
	var ends [2]int
	syscall.Pipe(ends[:])
	syscall.Read(ends[0], make([]byte, 1))
}

func waitsForGroup() {
	var group sync.WaitGroup
	group.Add(1)
	group.Wait()
}

func spinsForEver() {
	for {
		spins++
	}
}

//go:noinline
func ping(done chan int) { pingInner(); done <- 1 }

//go:noinline
func pingInner() { time.Sleep(time.Microsecond) }

//go:noinline
func pong(done chan int) { pongInner(); done <- 1 }

//go:noinline
func pongInner() { time.Sleep(time.Microsecond) }

func churns() {
	for done := make(chan int); ; <-done {
		go ping(done)
		<-done
		go pong(done)
	}
}

func collects() {
	type node struct{ next *node }
	var list *node
	for i := 0; i < 2000000; i++ {
		list = &node{list}
	}
	for list != nil {
		runtime.GC()
		runtime.KeepAlive(list)
	}
}

func main() {
	count, _ := strconv.Atoi(os.Args[1])
	ledger.Lock()
	for i := 0; i < count; i++ {
		go queues()
	}
	for i := 0; i < 3; i++ {
		go receives()
		go sends()
	}
	go selects()
	go descends(40)
	go readsFile()
	go readsInSyscall()
	go waitsForGroup()
	runtime.GC()
	dump := "[runnable]"
	for buffer := make([]byte, 1<<20); strings.Contains(dump, "[runnable"); dump = string(buffer[:runtime.Stack(buffer, true)]) {
		time.Sleep(50 * time.Millisecond)
	}
	if len(os.Args) > 2 && os.Args[2] == "collect" {
		go collects()
	} else if len(os.Args) > 2 {
		go spinsForEver()
		for i := 0; i < 200; i++ {
			go churns()
		}
	}
	fmt.Printf("%p %p\n%s", &ledger, orders, dump)
	os.Stdout.Close()
	time.Sleep(time.Hour)
}
