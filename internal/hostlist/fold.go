package hostlist

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The number that varies is the last one before the domain or, in an IPv4 address, the last of all.
var (
	numberedName    = regexp.MustCompile(`^([^.:]*?)([0-9]{1,18})([^0-9.:]*(?:\.[^:]*)?)$`)
	numberedAddress = regexp.MustCompile(`^([0-9.]+\.)([0-9]{1,3})()$`)
)

type numbered struct {
	prefix, digits, suffix string
	number                 int64
}

func splitNumber(host string) numbered {
	match := numberedAddress.FindStringSubmatch(host)
	if match == nil {
		match = numberedName.FindStringSubmatch(host)
	}
	if match == nil {
		return numbered{prefix: host}
	}
	number, _ := strconv.ParseInt(match[2], 10, 64)
	return numbered{match[1], match[2], match[3], number}
}

func (n numbered) sameFamily(other numbered) bool {
	return n.prefix == other.prefix && n.suffix == other.suffix && n.digits != "" && other.digits != ""
}

// Fold writes hosts as a short, sorted list that Expand reads back: n[01-03,07],login1.
func Fold(hosts []string) string {
	names := make([]numbered, len(hosts))
	for i, host := range hosts {
		names[i] = splitNumber(host)
	}
	slices.SortFunc(names, func(a, b numbered) int {
		return cmp.Or(cmp.Compare(a.prefix, b.prefix), cmp.Compare(a.suffix, b.suffix),
			cmp.Compare(len(a.digits), len(b.digits)), cmp.Compare(a.number, b.number))
	})
	names = slices.Compact(names)

	var patterns []string
	for len(names) > 0 {
		size := 1
		for size < len(names) && names[0].sameFamily(names[size]) {
			size++
		}
		numbers := names[0].digits
		if size > 1 {
			numbers = "[" + foldNumbers(names[:size]) + "]"
		}
		patterns = append(patterns, names[0].prefix+numbers+names[0].suffix)
		names = names[size:]
	}
	return strings.Join(patterns, ",")
}

func foldNumbers(family []numbered) string {
	var spans []string
	for len(family) > 0 {
		first, size := family[0], 1
		for size < len(family) && family[size].digits == fmt.Sprintf("%0*d", len(first.digits), first.number+int64(size)) {
			size++
		}
		text := first.digits
		if size > 1 {
			text += "-" + family[size-1].digits
		}
		spans, family = append(spans, text), family[size:]
	}
	return strings.Join(spans, ",")
}

// Group is the hosts that gave one answer.
type Group struct {
	Answer string
	Hosts  []string
}

// GroupBy gathers the hosts that gave the same answer, the largest group first. Empty answers are left out.
func GroupBy(hosts []string, answer func(i int) string) []Group {
	var groups []Group
	places := map[string]int{}
	for i, host := range hosts {
		text := answer(i)
		if text == "" {
			continue
		}
		place, known := places[text]
		if !known {
			place, places[text] = len(groups), len(groups)
			groups = append(groups, Group{Answer: text})
		}
		groups[place].Hosts = append(groups[place].Hosts, host)
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return len(b.Hosts) - len(a.Hosts) })
	return groups
}
