package main

import "example.com/shapes/grid"

func main() {
	new(grid.Grid).Fill()
	grid.Generic[int]()
}
