package study

import (
	"slices"

	"autotune/internal/inventory"
)

// DevicesOf lists what variables rely on, each device with all the names that the site's nodes have for it.
func (s Site) DevicesOf(variables []Variable) (devices [][]string) {
	for _, v := range variables {
		for _, device := range v.Devices {
			if slices.ContainsFunc(devices, func(names []string) bool { return slices.Contains(names, device) }) {
				continue
			}
			names := []string{device}
			if i := slices.IndexFunc(s.Inventory.Networks, func(n inventory.Network) bool { return slices.Contains(n.Devices(), device) }); i >= 0 {
				names = s.Inventory.Networks[i].Devices()
			}
			devices = append(devices, names)
		}
	}
	return devices
}
