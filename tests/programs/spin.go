// Burn a little CPU time in one method, on lines 8 and 9.
package main

type mill struct{ flour uint64 }

//go:noinline
func (m *mill) grind(turns uint64) {
	for turn := uint64(0); turn < turns; turn++ {
		m.flour = m.flour*31 + turn
	}
}

func main() {
	new(mill).grind(100000000)
}
