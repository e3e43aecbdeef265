package kernel

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/safchain/ethtool"

	"autotune/internal/study"
)

const on, off = "on", "off"

func onOff(state bool) string {
	if state {
		return on
	}
	return off
}

// Adapters is the part of ethtool that settings need. Tests stand a device with rings in for it.
type Adapters interface {
	FeaturesWithState(device string) (map[string]ethtool.FeatureState, error)
	SetFeature(device, name string, on bool) error
	GetRing(device string) (ethtool.Ring, error)
	SetRing(device string, ring ethtool.Ring) (ethtool.Ring, error)
	GetChannels(device string) (ethtool.Channels, error)
	SetChannels(device string, channels ethtool.Channels) (ethtool.Channels, error)
	GetCoalesce(device string) (ethtool.Coalesce, error)
	SetCoalesce(device string, coalesce ethtool.Coalesce) (ethtool.Coalesce, error)
}

// featurePatterns has the kernel's features behind each word of `ethtool -K`.
var featurePatterns = map[string]string{"tso": "tx-tcp*-segmentation", "gso": "tx-generic-segmentation", "gro": "rx-gro"}

// featureCache saves asking for a device's whole table once for each feature.
type featureCache map[string]map[string]ethtool.FeatureState

func (k Kernel) readFeature(c Cell, cache featureCache) (string, error) {
	if cache[c.Device] == nil {
		features, err := k.Adapters.FeaturesWithState(c.Device)
		if err != nil {
			return "", err
		}
		cache[c.Device] = features
	}
	feature, ok := cache[c.Device][c.Part]
	if !ok {
		return "", fs.ErrNotExist
	}
	return onOff(feature.Active), nil
}

// featureCells returns the features behind a word that the driver lets change.
func (k Kernel) featureCells(device, key string) []Cell {
	features, _ := k.Adapters.FeaturesWithState(device) // a device that cannot tell has none to change
	var cells []Cell
	for _, name := range slices.Sorted(maps.Keys(features)) {
		if match, _ := path.Match(featurePatterns[key], name); match && features[name].Available {
			cells = append(cells, Cell{Mechanism: study.Offload, Device: device, Key: key, Part: name})
		}
	}
	return cells
}

// parameter is one field of a structure that a driver reads and writes as a whole.
type parameter struct {
	field *uint32
	limit uint32
	store func() error
}

func (k Kernel) parameter(c Cell) (p parameter, err error) {
	switch c.Mechanism {
	case study.Ring:
		ring, err := k.Adapters.GetRing(c.Device)
		p = parameter{&ring.RxPending, ring.RxMaxPending, func() error { return second(k.Adapters.SetRing(c.Device, ring)) }}
		if c.Key == "tx" {
			p.field, p.limit = &ring.TxPending, ring.TxMaxPending
		}
		return p, err
	case study.Channels:
		channels, err := k.Adapters.GetChannels(c.Device)
		return parameter{&channels.CombinedCount, channels.MaxCombined, func() error { return second(k.Adapters.SetChannels(c.Device, channels)) }}, err
	default:
		coalesce, err := k.Adapters.GetCoalesce(c.Device)
		p = parameter{field: &coalesce.RxCoalesceUsecs, store: func() error { return second(k.Adapters.SetCoalesce(c.Device, coalesce)) }}
		if c.Key == "adaptive-rx" {
			p.field = &coalesce.UseAdaptiveRxCoalesce
		}
		return p, err
	}
}

func second[T any](_ T, err error) error { return err }

func (k Kernel) readParameter(c Cell) (value string, limit int, err error) {
	p, err := k.parameter(c)
	if err != nil {
		return "", 0, err
	}
	if c.Key == "adaptive-rx" {
		return onOff(*p.field != 0), 0, nil
	}
	return strconv.Itoa(int(*p.field)), int(p.limit), nil
}

func (k Kernel) writeParameter(c Cell, value string) error {
	p, err := k.parameter(c)
	if err != nil {
		return err
	}
	if digit, isSwitch := map[string]string{on: "1", off: "0"}[value]; isSwitch {
		value = digit
	}
	number, err := strconv.ParseUint(value, 10, 32)
	if err != nil {
		return err
	}
	*p.field = uint32(number)
	return p.store()
}
