// Spins until it is killed, in a function that is inlined.
package main

var sink uint32

func step() {
	sink = sink*sink%1000003 + 2 // hot
}

//go:noinline
func turn() {
	for {
		step()
	}
}

func main() {
	turn()
}
