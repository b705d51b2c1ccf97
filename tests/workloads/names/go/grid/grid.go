// Package grid is Go to be named. Tests find an instruction by the constant that it stores.
package grid

var Sink, Other uint32

type Grid struct{}

func innermost() {
	Sink++
	Other = 0x5eed0001
}

func middle() {
	innermost()
}

//go:noinline
func (g *Grid) Fill() {
	middle()
}

//go:noinline
func Generic[T any]() {
	Sink = 0x5eed0003
}
