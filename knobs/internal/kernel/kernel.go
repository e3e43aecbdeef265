// Package kernel reads and writes the node settings of the kernel that it runs on.
// It keeps no history: the journal decides what to write, and when.
package kernel

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"autotune/internal/study"
)

// Cell is one value in the kernel. A setting spans several where it covers every CPU or interrupt.
type Cell struct {
	Mechanism study.Mechanism `json:"mechanism"`
	Device    string          `json:"device,omitempty"`
	Key       string          `json:"key,omitempty"`
	// Part tells the cells of one setting apart: a feature, an interrupt, a queue's CPU map, a CPU or an idle state.
	Part string `json:"part,omitempty"`
}

func cellOf(s study.NodeSetting, part string) Cell {
	return Cell{Mechanism: s.Mechanism, Device: s.Device, Key: s.Key, Part: part}
}

func (c Cell) setting() study.NodeSetting {
	return study.NodeSetting{Mechanism: c.Mechanism, Device: c.Device, Key: c.Key}
}

// Order is the cell's place in the order of writing, which is the same for applying and restoring.
func (c Cell) Order() int { return c.setting().Order() }

func (c Cell) String() string {
	if c.Part == "" {
		return c.setting().Name()
	}
	return fmt.Sprintf("%s (%s)", c.setting().Name(), c.Part)
}

// Write is a value for a cell.
type Write struct {
	Cell
	Value string
}

// Kernel is the running kernel, as the process's network namespace shows it.
type Kernel struct {
	// Root holds proc and sys.
	Root string
	// Adapters reaches the network drivers.
	Adapters Adapters
	// Beneath has values that Read gives in place of the present ones.
	Beneath map[Cell]string
}

// Host returns the kernel of this process.
func Host() Kernel { return Kernel{Root: "/", Adapters: ioctls{}} }

// Read returns the cells' values. A cell that is gone, as with a removed device, has no entry.
func (k Kernel) Read(cells []Cell) (map[Cell]string, error) {
	values := make(map[Cell]string, len(cells))
	features := featureCache{}
	var failures []error
	for _, c := range cells {
		value, err := k.read(c, features)
		switch {
		case err == nil:
			values[c] = value
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENODEV):
			failures = append(failures, fmt.Errorf("cannot read %s: %w", c, cause(err)))
		}
	}
	return values, errors.Join(failures...)
}

func (k Kernel) read(c Cell, features featureCache) (string, error) {
	if value, ok := k.Beneath[c]; ok {
		return value, nil
	}
	switch c.Mechanism {
	case study.MTU, study.TxQueue:
		return readLink(c)
	case study.Offload:
		return k.readFeature(c, features)
	case study.Ring, study.Channels, study.Coalesce:
		value, _, err := k.readParameter(c)
		return value, err
	case study.IRQAffinity:
		return k.readSteering(c)
	default:
		return k.readFile(filePath(c))
	}
}

// Write sets one cell. The kernel may accept a value and store another, so read it back.
func (k Kernel) Write(c Cell, value string) error {
	var err error
	switch c.Mechanism {
	case study.MTU, study.TxQueue:
		err = writeLink(c, value)
	case study.Offload:
		err = k.Adapters.SetFeature(c.Device, c.Part, value == on)
	case study.Ring, study.Channels, study.Coalesce:
		err = k.writeParameter(c, value)
	default:
		err = k.writeFile(filePath(c), value)
	}
	return cause(err)
}

// Followers returns the cells that the kernel may move by itself when this one is written.
func (k Kernel) Followers(c Cell) []Cell {
	var followers []Cell
	switch {
	case c.Mechanism == study.IPoIBMode:
		followers = append(followers, Cell{Mechanism: study.MTU, Device: c.Device})
		for _, key := range []string{"tso", "gso"} {
			followers = append(followers, k.featureCells(c.Device, key)...)
		}
	case c.Mechanism == study.MTU:
		for _, device := range vlansOn(c.Device) {
			followers = append(followers, Cell{Mechanism: study.MTU, Device: device})
		}
	case c.Mechanism == study.Channels:
		followers = k.steeringCells(c.Device)
	case c.Key == "adaptive-rx":
		followers = append(followers, Cell{Mechanism: study.Coalesce, Device: c.Device, Key: "rx-usecs"})
	case c.Key == congestionControl && k.OwnsMachine():
		// Making an algorithm the default also allows it to every user.
		followers = append(followers, Cell{Mechanism: study.Sysctl, Key: congestionControl, Part: allowedAlgorithms})
	}
	return followers
}

// Command returns the shell command that writes a cell by hand.
func (c Cell) Command(value string) string {
	switch c.Mechanism {
	case study.MTU, study.TxQueue:
		return fmt.Sprintf("ip link set dev %s %s %s", c.Device, c.Mechanism, value)
	case study.Offload:
		return fmt.Sprintf("ethtool -K %s %s %s", c.Device, c.Part, value)
	case study.Ring, study.Channels, study.Coalesce:
		option := map[study.Mechanism]string{study.Ring: "-G", study.Channels: "-L", study.Coalesce: "-C"}[c.Mechanism]
		return fmt.Sprintf("ethtool %s %s %s %s", option, c.Device, c.Key, value)
	default:
		return fmt.Sprintf("echo %s >%s", value, filePath(c))
	}
}

// cause drops the path from an error, since the caller names the setting.
func cause(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return inner.Err
	}
	return err
}
