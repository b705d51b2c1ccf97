// Writes a CPU profile whose samples have labels from pprof.Do to the file that is its argument.
package main

import (
	"context"
	"os"
	"runtime/pprof"
	"syscall"
	"time"
)

var sink int

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano())
}

func spin(context.Context) {
	for end := cpuTime() + 150*time.Millisecond; cpuTime() < end; {
		for i := 0; i < 1000000; i++ {
			sink += i
		}
	}
}

func main() {
	file, err := os.Create(os.Args[1])
	if err != nil {
		panic(err)
	}
	pprof.StartCPUProfile(file)
	defer pprof.StopCPUProfile()
	none := context.Background()
	pprof.Do(none, pprof.Labels("tenant", "acme", "http.route", "/cart/[id]", "uid", "u-7"), spin)
	pprof.Do(none, pprof.Labels("tenant", "globex", "user", "alice", "thread", "pool"), spin)
	spin(none)
}
