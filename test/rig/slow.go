package rig

// Slow leaves the cluster one network of 200 Mb/s, which then sets a collective's time.
func (b *Testbed) Slow() {
	b.tb.Helper()
	Must(b.tb, b.script("slow"))
}
