package hostlist

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"autotune/internal/input"
	"autotune/internal/usage"
)

// Tally adds up the slots of hosts that may be named more than once, in any letter case.
type Tally struct {
	Hosts  []string
	slots  []int
	places map[string]int
	stated bool
}

// Add counts one mention of a host. With slots 0, which means not stated, it counts as one slot.
func (t *Tally) Add(host string, slots int) {
	if t.places == nil {
		t.places = map[string]int{}
	}
	key := strings.ToLower(host)
	place, known := t.places[key]
	if !known {
		place, t.places[key] = len(t.Hosts), len(t.Hosts)
		t.Hosts, t.slots = append(t.Hosts, host), append(t.slots, 0)
	}
	t.slots[place] += max(slots, 1)
	t.stated = t.stated || known || slots > 0
}

// Slots returns the number of slots that every host has, or 0 if nothing was said of slots.
func (t *Tally) Slots() int {
	if !t.stated {
		return 0
	}
	return slices.Min(t.slots)
}

// ReadFile reads a host file in the Open MPI style (n1 slots=4), the Hydra style (n1:4) or the plain one,
// which names a host once for each slot. slots is as Tally.Slots gives it.
func ReadFile(path string) (hosts []string, slots int, err error) {
	text, err := input.ReadText("host file", path)
	if err != nil {
		return nil, 0, err
	}
	tally, err := parseFile(text)
	if err != nil {
		return nil, 0, fmt.Errorf("host file %s: %w", path, err)
	}
	return tally.Hosts, tally.Slots(), nil
}

var (
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	spacedEquals = regexp.MustCompile(`\s*=\s*`)
	onlyDigits   = regexp.MustCompile(`^[0-9]+$`)

	// What Open MPI and Hydra accept beside slots, and which says nothing of where ranks go.
	otherKeys = []string{"max_slots", "max-slots", "slots_max", "slots-max", "ifhn", "binding", "user", "username", "port"}
)

func parseFile(text string) (*Tally, error) {
	const mostMentions = 1 << 20
	var tally Tally
	mentions := 0
	for i, line := range strings.Split(lineEnds.Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if strings.TrimSpace(line) == "" {
			continue
		}
		hosts, slots, err := parseLine(line)
		for _, host := range hosts {
			tally.Add(host, slots)
		}
		if mentions += len(hosts); len(tally.Hosts) > MaxHosts || mentions > mostMentions {
			err = errTooMany
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if len(tally.Hosts) == 0 {
		return nil, usage.Errorf("it names no host; write one host on each line")
	}
	return &tally, nil
}

func parseLine(line string) (hosts []string, slots int, err error) {
	var patterns []string
	for _, word := range strings.Fields(spacedEquals.ReplaceAllString(line, "=")) {
		key, value, isSetting := strings.Cut(strings.ToLower(word), "=")
		switch {
		case isSetting && (key == "slots" || key == "cpu" || key == "count"):
			slots, err = parseSlots(value)
		case isSetting && !slices.Contains(otherKeys, key):
			err = usage.Errorf("unknown setting %.40q; write a line as HOST, HOST:4 or HOST slots=4", key)
		case isSetting:
		case onlyDigits.MatchString(word) && len(patterns) > 0 && !strings.HasSuffix(patterns[len(patterns)-1], ","):
			err = usage.Errorf("%.40s could be a host or a number of slots; write HOST:%.40[1]s or HOST slots=%.40[1]s", word)
		case strings.Count(word, ":") == 1:
			pattern, count, _ := strings.Cut(word, ":")
			patterns = append(patterns, pattern)
			slots, err = parseSlots(count)
		default:
			patterns = append(patterns, word)
		}
		if err != nil {
			return nil, 0, err
		}
	}
	hosts, err = expand(strings.Join(patterns, " "))
	return hosts, slots, err
}

func parseSlots(text string) (int, error) {
	slots, err := strconv.ParseUint(text, 10, 16)
	if err != nil || slots == 0 {
		return 0, usage.Errorf("%.40q is not a number of slots; write a whole number from 1 to 65535", text)
	}
	return int(slots), nil
}
