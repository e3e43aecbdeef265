package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"autotune/results"
	"autotune/test/report/sample"
	"autotune/test/rig"
)

// BenchmarkReport times `autotune report` on 1,000 trials, from the store to the file.
// Its peer is the same command on a study of the default 60.
func BenchmarkReport(b *testing.B) {
	const largest = 2_000_000
	binary := rig.Binary(b)
	write := func(trials int) (seconds float64, size int64) {
		dir, s := b.TempDir(), sample.Improved(trials)
		store, err := results.Create(dir, s)
		if err != nil {
			b.Fatal(err)
		}
		defer store.Close()
		start := time.Now()
		rig.Must(b, exec.Command(binary, "report", "--dir", dir))
		seconds = time.Since(start).Seconds()
		page, err := os.Stat(filepath.Join(dir, s.Name, "report.html"))
		if err != nil {
			b.Fatal(err)
		}
		return seconds, page.Size()
	}
	for b.Loop() {
		usual, _ := write(60)
		seconds, size := write(1000)
		b.ReportMetric(seconds, "s/report")
		b.ReportMetric(seconds/usual, "x-60-trials")
		b.ReportMetric(float64(size)/1e6, "MB")
		if size > largest {
			b.Errorf("the report has %d bytes", size)
		}
	}
}
