package digest

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"gonum.org/v1/gonum/stat"

	"autotune/internal/study"
)

// Figure spells a number to three significant digits, or as a whole number from 100 up.
func Figure(x float64) string {
	if x == 0 || math.Abs(x) < 1e-4 || math.Abs(x) >= 1e9 {
		return strconv.FormatFloat(x, 'g', 3, 64)
	}
	return strconv.FormatFloat(x, 'f', max(0, 2-int(math.Floor(math.Log10(math.Abs(rounded(x)))))), 64)
}

func rounded(x float64) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return x
}

func withPrefix(x float64, unit string) string {
	scaled, prefix := humanize.ComputeSI(rounded(x))
	return Figure(scaled) + " " + prefix + unit
}

// Seconds spells a time.
func Seconds(s float64) string {
	if s >= 1 {
		return Figure(s) + " s"
	}
	return withPrefix(s, "s")
}

// Rate spells bytes per second.
func Rate(bytesPerSecond float64) string { return withPrefix(bytesPerSecond, "B/s") }

// Size spells a message size.
func Size(bytes int) string {
	return strings.Replace(humanize.IBytes(uint64(bytes)), ".0 ", " ", 1)
}

func times(ratio float64) string { return fmt.Sprintf("%.2fx", ratio) }

// ratio spells how many times faster after is than before.
func ratio(before, after float64) string {
	if before <= 0 || after <= 0 {
		return missing
	}
	return times(before / after)
}

// bounds adds digits where two would hide which side of 1 the interval begins on.
func bounds(i study.Interval) string {
	digits := 2
	if i.Low != 1 && math.Abs(i.Low-1) < 0.005 {
		digits = 3
	}
	return fmt.Sprintf("%.*f to %.*f", digits, i.Low, digits, i.High)
}

// missing stands in a table for what was not measured.
const missing = "-"

func orMissing(x float64, spell func(float64) string) string {
	if x == 0 {
		return missing
	}
	return spell(x)
}

func count(n int, noun string) string { return english.Plural(n, noun, "") }

func mean(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return stat.Mean(values, nil)
}

// Median returns zero for no values.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
