package show

import (
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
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

// Bytes spells an amount of traffic, in powers of 1000.
func Bytes(bytes float64) string { return withPrefix(bytes, "B") }

// Rate spells bytes per second.
func Rate(bytesPerSecond float64) string { return withPrefix(bytesPerSecond, "B/s") }

// Size spells a message size, in powers of 1024.
func Size(bytes int) string {
	return strings.Replace(humanize.IBytes(uint64(bytes)), ".0 ", " ", 1)
}
