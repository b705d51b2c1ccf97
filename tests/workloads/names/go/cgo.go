package main

// volatile int sink;
// void in_c(void) { sink = 0x5eed0002; }
import "C"

func init() {
	C.in_c()
}
