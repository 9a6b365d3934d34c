// usage: call_chain SECONDS|trap
//
// Work in goroutines, in the allocator, in the vdso and deep in a stack.
package main

import (
	"os"
	"runtime"
	"sort"
	"strconv"
	"syscall"
	"time"
)

var sink int

// The debugger follows the first thread alone.
func init() { runtime.LockOSThread() }

//go:noinline
func leaf(spins int) {
	for i := 0; i < spins; i++ {
		sink += i
	}
}

//go:noinline
func inner(spins int) {
	numbers := []int{5, 3, 9, 1}
	sort.Slice(numbers, func(a, b int) bool {
		leaf(spins)
		return numbers[a] < numbers[b]
	})
}

// With a check of its stack, the scheduler would preempt a goroutine that is being single-stepped.
//
//go:noinline
//go:nosplit
func stepped(spins int) {
	var frame [8]int
	frame[spins&7] = sink
	framed(frame[sink&7] & 1)
	leaf(spins)
}

//go:noinline
//go:nosplit
func framed(spins int) {
	leaf(spins)
	leaf(spins + 1)
}

//go:noinline
func recurse(depth int) int {
	var frame [128]int
	frame[depth] = depth
	if depth == 0 {
		leaf(100000)
		return 0
	}
	return recurse(depth-1) + frame[sink&127]
}

//go:noinline
func clock() {
	for i := 0; i < 1000; i++ {
		sink += time.Now().Nanosecond()
	}
}

func used() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func worker(seconds float64, done chan bool) {
	for used() < seconds {
		inner(20000)
		recurse(48)
		clock()
	}
	done <- true
}

func main() {
	seconds, err := strconv.ParseFloat(os.Args[1], 64)
	if err != nil {
		_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGTRAP)
		for {
			stepped(2)
		}
	}
	done := make(chan bool)
	go worker(seconds, done)
	<-done
}
