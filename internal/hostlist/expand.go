// Package hostlist reads and writes lists of hosts: ranges such as n[01-08,12], and host files.
package hostlist

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"autotune/internal/usage"
)

// MaxHosts bounds every list of hosts.
const MaxHosts = 4096

const maxNameLength = 253

var (
	plainName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
	spanText  = regexp.MustCompile(`^\s*([0-9]{1,18})\s*(?:-\s*([0-9]{1,18})\s*)?$`)

	errTooMany = usage.Errorf("more than the limit of %d hosts; check the range, or tune a part of the cluster", MaxHosts)
)

// Check refuses a name that a program could take for an option or for shell text.
func Check(host string) error {
	if len(host) <= maxNameLength && plainName.MatchString(host) {
		return nil
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return nil
	}
	return usage.Errorf("%.60q is not a host name; use letters, digits, '.', '_' and '-', starting with a letter or digit (a user name or port belongs in ~/.ssh/config)", host)
}

// Expand returns the hosts of a list such as "n[01-08,12],login1", in order and once each.
func Expand(spec string) ([]string, error) {
	names, err := expand(spec)
	if err != nil {
		return nil, fmt.Errorf("host list %.80q: %w", spec, err)
	}
	var hosts Tally
	for _, name := range names {
		hosts.Add(name, 0)
	}
	return hosts.Hosts, nil
}

// A piece of a pattern is literal text, then the numbers of one pair of brackets, if any.
type piece struct {
	text  string
	spans []span
}

type span struct {
	first, last int64
	width       int
}

func expand(spec string) ([]string, error) {
	var names []string
	for _, pattern := range split(spec) {
		pieces, err := parse(pattern, MaxHosts-len(names))
		if err != nil {
			return nil, err
		}
		for _, name := range spell(pieces) {
			if err := Check(name); err != nil {
				return nil, err
			}
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, usage.Errorf("it names no host; write it as n1,n2 or 'n[01-08]'")
	}
	return names, nil
}

// split cuts at the commas and spaces that lie outside brackets.
func split(spec string) []string {
	var patterns []string
	start, inside := 0, false
	for i, r := range spec + "," {
		switch {
		case r == '[' || r == ']':
			inside = r == '['
		case i == len(spec) || !inside && (r == ',' || unicode.IsSpace(r)):
			if i > start {
				patterns = append(patterns, spec[start:i])
			}
			start = i + len(string(r))
		}
	}
	return patterns
}

// parse counts as it goes, so that a vast range costs nothing.
func parse(pattern string, room int) ([]piece, error) {
	var pieces []piece
	count, length := int64(1), 0
	for rest := pattern; rest != ""; {
		text, after, opened := strings.Cut(rest, "[")
		numbers, after, closed := strings.Cut(after, "]")
		if opened != closed || strings.Contains(text, "]") {
			return nil, usage.Errorf("its brackets do not pair up; write a range as 'n[01-08,12]'")
		}
		p, size := piece{text: text}, int64(1)
		if opened {
			var err error
			if p.spans, size, err = parseSpans(numbers); err != nil {
				return nil, err
			}
		}
		if count *= size; count > int64(room) {
			return nil, errTooMany
		}
		if length += max(len(text), 1); length > maxNameLength {
			return nil, usage.Errorf("a name in it is longer than the limit of %d characters", maxNameLength)
		}
		pieces, rest = append(pieces, p), after
	}
	return pieces, nil
}

func parseSpans(numbers string) (spans []span, size int64, err error) {
	for text := range strings.SplitSeq(numbers, ",") {
		match := spanText.FindStringSubmatch(text)
		if match == nil {
			return nil, 0, usage.Errorf("%.40q is not a number or a range of numbers; write a range as 'n[01-08,12]'", text)
		}
		s := span{width: len(match[1])}
		s.first, _ = strconv.ParseInt(match[1], 10, 64)
		s.last = s.first
		if match[2] != "" {
			s.last, _ = strconv.ParseInt(match[2], 10, 64)
		}
		if s.last < s.first {
			return nil, 0, usage.Errorf("the range %s runs backwards; put the lower number first", text)
		}
		if size += s.last - s.first + 1; size > MaxHosts {
			return nil, 0, errTooMany
		}
		spans = append(spans, s)
	}
	return spans, size, nil
}

func spell(pieces []piece) []string {
	names := []string{""}
	for _, p := range pieces {
		var longer []string
		for _, name := range names {
			if p.spans == nil {
				longer = append(longer, name+p.text)
			}
			for _, s := range p.spans {
				for n := s.first; n <= s.last; n++ {
					longer = append(longer, fmt.Sprintf("%s%s%0*d", name, p.text, s.width, n))
				}
			}
		}
		names = longer
	}
	return names
}
