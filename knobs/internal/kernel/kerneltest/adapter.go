// Package kerneltest stands in for the hardware that test machines lack.
package kerneltest

import (
	"sync"
	"syscall"

	"github.com/safchain/ethtool"

	"autotune/knobs/internal/kernel"
)

// Adapter gives every device rings, channels and coalescing, which veth has not. Offloads go to the real driver.
type Adapter struct {
	kernel.Adapters
	// LargestRing is the most that it accepts, though it advertises 8192.
	LargestRing uint32
	// NoAdaptive makes it refuse adaptive coalescing, which only a write reveals.
	NoAdaptive bool

	mutex   sync.Mutex
	devices map[string]*device
}

type device struct {
	ring     ethtool.Ring
	channels ethtool.Channels
	coalesce ethtool.Coalesce
}

// NewAdapter returns one that accepts all that it advertises.
func NewAdapter() *Adapter {
	return &Adapter{Adapters: kernel.Host().Adapters, LargestRing: 8192, devices: map[string]*device{}}
}

func (a *Adapter) device(name string) *device {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.devices[name] == nil {
		a.devices[name] = &device{
			ring:     ethtool.Ring{RxPending: 1024, TxPending: 1024, RxMaxPending: 8192, TxMaxPending: 4096},
			channels: ethtool.Channels{CombinedCount: 8, MaxCombined: 8},
			coalesce: ethtool.Coalesce{RxCoalesceUsecs: 3},
		}
	}
	return a.devices[name]
}

func (a *Adapter) GetRing(name string) (ethtool.Ring, error) { return a.device(name).ring, nil }

func (a *Adapter) SetRing(name string, ring ethtool.Ring) (ethtool.Ring, error) {
	if ring.RxPending > a.LargestRing {
		return ring, syscall.ENOMEM
	}
	a.device(name).ring = ring
	return ring, nil
}

func (a *Adapter) GetChannels(name string) (ethtool.Channels, error) {
	return a.device(name).channels, nil
}

func (a *Adapter) SetChannels(name string, channels ethtool.Channels) (ethtool.Channels, error) {
	a.device(name).channels = channels
	return channels, nil
}

func (a *Adapter) GetCoalesce(name string) (ethtool.Coalesce, error) {
	return a.device(name).coalesce, nil
}

// SetCoalesce resets the delay when adaptive mode is switched, as mlx5 does.
func (a *Adapter) SetCoalesce(name string, coalesce ethtool.Coalesce) (ethtool.Coalesce, error) {
	d := a.device(name)
	if coalesce.UseAdaptiveRxCoalesce != d.coalesce.UseAdaptiveRxCoalesce {
		if a.NoAdaptive {
			return coalesce, syscall.EOPNOTSUPP
		}
		coalesce.RxCoalesceUsecs = 16
	}
	d.coalesce = coalesce
	return coalesce, nil
}
