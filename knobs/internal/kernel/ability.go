package kernel

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"autotune/internal/study"
)

// Ability is what one node can do with one setting.
type Ability struct {
	// Value is the present one.
	Value string `json:"value,omitempty"`
	// Limit is the largest number that the setting takes, where the driver tells.
	Limit int `json:"limit,omitempty"`
	// Choices lists the values that the kernel offers, where it does.
	Choices []string `json:"choices,omitempty"`
	// Obstacle says why the setting cannot be changed.
	Obstacle string `json:"obstacle,omitempty"`
}

// Ability finds out, without writing anything, whether and how a setting can change.
func (k Kernel) Ability(s study.NodeSetting) Ability {
	ability, err := k.ability(s)
	if errors.Is(err, syscall.EOPNOTSUPP) {
		err = errAbsent
	}
	if err != nil {
		ability.Obstacle = cause(err).Error()
	}
	return ability
}

func (k Kernel) ability(s study.NodeSetting) (a Ability, err error) {
	if err := s.ValidateName(); err != nil {
		return a, err
	}
	if err := k.refuse(s); err != nil {
		return a, err
	}
	if a.Value, err = k.Observe(s); err != nil {
		return a, err
	}
	cells := k.cells(s)
	switch s.Mechanism {
	case study.MTU:
		a.Limit, err = largestMTU(s.Device)
		return a, err
	case study.Ring, study.Channels:
		if _, a.Limit, err = k.readParameter(cells[0]); err == nil && (a.Limit == 0 || a.Value == "0") {
			err = errAbsent
		}
		return a, err
	case study.Offload:
		return a, k.refuseHeldOff(cells)
	case study.TxQueue, study.Coalesce:
		return a, nil
	case study.IRQAffinity:
		err = k.refuseIRQs(s.Device)
	case study.Governor:
		a.Choices, err = k.words(cpus, cells[0].Part, "cpufreq/scaling_available_governors")
	case study.IdleLatency:
		for _, c := range cells {
			if latency := strconv.Itoa(k.exitLatency(c)); !slices.Contains(a.Choices, latency) {
				a.Choices = append(a.Choices, latency)
			}
		}
	case study.Sysctl:
		if s.Key == congestionControl {
			a.Choices, err = k.algorithms()
		}
	}
	if err == nil && unix.Access(filepath.Join(k.Root, filePath(cells[0])), unix.W_OK) != nil {
		err = errors.New(filePath(cells[0]) + " is read-only")
	}
	return a, err
}

func (k Kernel) words(path ...string) ([]string, error) {
	text, err := k.readFile(path...)
	return strings.Fields(text), err
}

// algorithms lists the congestion controls that are loaded and that this namespace may make its default.
func (k Kernel) algorithms() ([]string, error) {
	if k.OwnsMachine() {
		return k.words("/proc/sys/net/ipv4/tcp_available_congestion_control")
	}
	return k.words("/proc/sys/net/ipv4", allowedAlgorithms)
}

// refuseHeldOff finds a feature that is asked for but inactive. Writing it would lose the request unseen.
func (k Kernel) refuseHeldOff(cells []Cell) error {
	features, err := k.Adapters.FeaturesWithState(cells[0].Device)
	if slices.ContainsFunc(cells, func(c Cell) bool { return features[c.Part].Requested && !features[c.Part].Active }) {
		return errors.New("the driver holds it off, as IPoIB does in connected mode")
	}
	return err
}
