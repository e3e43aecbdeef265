package kernel

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"autotune/internal/study"
)

// What Observe gives for a setting whose cells match none of its values.
const (
	Mixed    = "mixed"
	NotLocal = "other"
)

var errAbsent = errors.New("the kernel or driver has no such setting")

// Expand returns the writes that make a setting. It refuses whatever a root agent must not write.
func (k Kernel) Expand(s study.NodeSetting) ([]Write, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	if err := k.refuse(s); err != nil {
		return nil, fmt.Errorf("%s: %w", s.Name(), err)
	}
	cells := k.cells(s)
	if len(cells) == 0 {
		return nil, fmt.Errorf("%s: %w", s.Name(), errAbsent)
	}
	writes := make([]Write, len(cells))
	for i, c := range cells {
		value, err := k.valueOf(c, s.Value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.Name(), cause(err))
		}
		writes[i] = Write{c, value}
	}
	return writes, nil
}

func (k Kernel) refuse(s study.NodeSetting) error {
	hostWide := s.Mechanism == study.IRQAffinity || s.Device == "" && !strings.HasPrefix(s.Key, "net.ipv4.")
	if hostWide && !k.OwnsMachine() {
		return errors.New("the node is a network namespace, and this setting belongs to the machine around it")
	}
	if s.Device != "" {
		return refuseBondMember(s.Device)
	}
	return nil
}

func (k Kernel) cells(s study.NodeSetting) []Cell {
	var parts []string
	switch s.Mechanism {
	case study.Offload:
		return k.featureCells(s.Device, s.Key)
	case study.IRQAffinity:
		parts = k.interrupts(s.Device)
	case study.Governor:
		for _, folder := range k.list(cpus, "cpu[0-9]*/cpufreq") {
			// An offline CPU has the file, but it cannot be read.
			if _, err := k.readFile(cpus, folder, "scaling_governor"); err == nil {
				parts = append(parts, filepath.Dir(folder))
			}
		}
	case study.IdleLatency:
		parts = k.list(cpus, "cpu[0-9]*/cpuidle/state[0-9]*")
	default:
		parts = []string{""}
	}
	cells := make([]Cell, len(parts))
	for i, part := range parts {
		cells[i] = cellOf(s, part)
	}
	return cells
}

// valueOf returns what one cell holds when its setting has a value.
func (k Kernel) valueOf(c Cell, value string) (string, error) {
	switch c.Mechanism {
	case study.IRQAffinity:
		return k.readFile(interfaces, c.Device, "device/local_cpulist")
	case study.IdleLatency:
		limit, _ := strconv.Atoi(value)
		if k.exitLatency(c) > limit {
			return "1", nil
		}
		return "0", nil
	}
	return value, nil
}

// exitLatency returns the microseconds that it takes to leave an idle state.
func (k Kernel) exitLatency(c Cell) int {
	text, _ := k.readFile(cpus, c.Part, "latency")
	latency, _ := strconv.Atoi(text)
	return latency
}

// Observe returns the value that a setting has now. It is s.Value whenever that describes the kernel.
func (k Kernel) Observe(s study.NodeSetting) (string, error) {
	if err := s.ValidateName(); err != nil {
		return "", err
	}
	cells := k.cells(s)
	now, err := k.Read(cells)
	if err != nil {
		return "", err
	}
	if len(now) == 0 {
		return "", errAbsent
	}
	describes := func(value string) bool {
		return !slices.ContainsFunc(cells, func(c Cell) bool {
			want, err := k.valueOf(c, value)
			return err != nil || now[c] != want
		})
	}
	candidate, otherwise := now[cells[0]], Mixed
	switch s.Mechanism {
	case study.Offload:
		// As in ethtool, a word is on while any of its features is.
		return onOff(slices.ContainsFunc(cells, func(c Cell) bool { return now[c] == on })), nil
	case study.IRQAffinity:
		candidate, otherwise = "local", NotLocal
	case study.IdleLatency:
		if s.Value != "" && describes(s.Value) {
			return s.Value, nil
		}
		deepest := 0
		for _, c := range cells {
			if now[c] == "0" {
				deepest = max(deepest, k.exitLatency(c))
			}
		}
		candidate = strconv.Itoa(deepest)
	}
	if describes(candidate) {
		return candidate, nil
	}
	return otherwise, nil
}
