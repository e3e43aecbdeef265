package study

import (
	"net/netip"
	"slices"
	"strings"

	"autotune/internal/inventory"
)

// Includes reports whether a node is one of the site's own, by its name with or without a domain, or by an address.
func (s Site) Includes(node inventory.Node) bool {
	short := func(host string) string {
		name, _, _ := strings.Cut(strings.ToLower(host), ".")
		return name
	}
	return !s.Lab && slices.ContainsFunc(s.Hosts, func(host string) bool {
		host = host[strings.LastIndex(host, "@")+1:]
		if address, err := netip.ParseAddr(host); err == nil {
			return slices.ContainsFunc(node.Interfaces, func(nic inventory.Interface) bool { return nic.Has(address) })
		}
		return short(host) == short(node.Host)
	})
}
