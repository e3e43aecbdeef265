package inventory

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var digits = regexp.MustCompile(`[0-9]+`)

// CompareNames orders devices as people count them: mlx5_2 before mlx5_10.
func CompareNames(a, b string) int {
	pad := func(number string) string { return strings.Repeat("0", max(0, 8-len(number))) + number }
	return cmp.Or(cmp.Compare(digits.ReplaceAllStringFunc(a, pad), digits.ReplaceAllStringFunc(b, pad)), cmp.Compare(a, b))
}

// SortNames sorts by CompareNames.
func SortNames(names []string) { slices.SortFunc(names, CompareNames) }
