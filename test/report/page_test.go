// Package report tests how studies are shown: the page in a browser, and the subcommands through the binary.
package report

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"autotune/internal/study"
	"autotune/results"
	"autotune/test/report/sample"
	"autotune/test/rig"
)

var screenshots = flag.String("screenshots", "", "a folder to save each page's screenshots in")

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// keep stores a study in dir, and returns its folder.
func keep(t *testing.T, dir string, s *study.Study) string {
	store, err := results.Create(dir, s)
	check(t, err)
	check(t, store.Save())
	check(t, store.Close())
	return filepath.Join(dir, s.Name)
}

func TestReportInABrowser(t *testing.T) {
	b := newBrowser(t)
	faulty := filepath.Join(t.TempDir(), "faulty.html")
	check(t, os.WriteFile(faulty, []byte(`<img src="absent.png" width="900"><script>console.error("marker")</script>`), 0o600))
	if p := b.open(faulty, 390, 844); !p.Overflows || len(p.Intruders) != 2 {
		t.Fatalf("a faulty page passes: %+v", p)
	} else {
		rig.WantText(t, strings.Join(p.Trouble, "\n"), "request for file:", "marker")
	}

	measured, err := results.Read("", rig.Path("results", "testdata", "format1"))
	check(t, err)
	measuredCharts := 5 // confirmation, phases, latency, bandwidth, search
	for _, effect := range measured.Conclusion.Effects {
		if effect.Judgement == study.Changed || effect.Judgement == study.BestAsIs {
			measuredCharts++
		}
	}
	for name, c := range map[string]struct {
		study       *study.Study
		charts      int
		firstScreen []string
		text        []string
	}{
		"improved": {sample.Improved(60), 11, []string{"Improved", "2.31x faster (95% interval 2.18 to 2.44)", "not the whole job", "autotune apply"}, []string{
			"1.70x", "Confirmation runs", "Phases", "its limit, 2.00 GB/s", "rails: step time by value", "stops scaling is residual", "best run so far",
			"no route in trial 7", "one rail carried the bytes", "LimitMEMLOCK", "6.1.0-13", "UCX_MAX_RNDV_RAILS=2",
		}},
		"measured": {measured, measuredCharts, []string{"Improved in the lab", "lab result", "--hosts"}, []string{"hs0"}},
		"poisoned": {sample.Poisoned(), 11, []string{"Improved"}, []string{"</pre></svg><script>console.error(1)</script><img src=x>"}},
		"empty":    {&study.Study{}, 0, []string{"Unproven", "autotune resume"}, nil},
	} {
		path := filepath.Join(keep(t, t.TempDir(), c.study), "report.html")
		for _, screen := range [][2]int{{1280, 720}, {390, 844}} {
			p := b.open(path, screen[0], screen[1])
			if len(p.Trouble) > 0 || len(p.Intruders) > 0 || p.Overflows || p.Charts != c.charts {
				t.Errorf("%s at %v: %d charts, want %d; overflows: %t; %q %q", name, screen, p.Charts, c.charts, p.Overflows, p.Trouble, p.Intruders)
			}
			rig.WantText(t, p.FirstScreen, c.firstScreen...)
			rig.WantText(t, p.Text, c.text...)
			if *screenshots != "" {
				b.screenshot(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, screen[0])))
			}
		}
	}
}
