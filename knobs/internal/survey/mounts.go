package survey

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"autotune/internal/inventory"
)

const (
	nfsPort     = 2049
	nfsRDMAPort = 20049
	lustrePort  = 988
)

// mounts reads the mount table alone, so a server that hangs cannot stop the survey.
func mounts() []inventory.Mount {
	table, _ := procfs.GetMounts()
	return networkMounts(table, interfaceTowards)
}

func networkMounts(table []*procfs.MountInfo, towards func(netip.Addr) string) []inventory.Mount {
	var found []inventory.Mount
	for _, entry := range table {
		var mount inventory.Mount
		switch entry.FSType {
		case "nfs", "nfs4":
			mount = nfsMount(entry.SuperOptions)
		case "lustre":
			mount = lustreMount(entry.Source)
		default:
			continue
		}
		mount.Path = strings.ReplaceAll(entry.MountPoint, `\040`, " ")
		if len(mount.Servers) > 0 {
			mount.Interface = towards(mount.Servers[0].Addr())
		}
		found = append(found, mount)
	}
	return found
}

func nfsMount(options map[string]string) inventory.Mount {
	mount := inventory.Mount{Type: "nfs", RDMA: strings.HasPrefix(options["proto"], "rdma")}
	port, _ := strconv.ParseUint(options["port"], 10, 16)
	switch {
	case port == 0 && mount.RDMA:
		port = nfsRDMAPort
	case port == 0:
		port = nfsPort
	}
	if address, err := netip.ParseAddr(options["addr"]); err == nil {
		mount.Servers = []netip.AddrPort{netip.AddrPortFrom(address, uint16(port))}
	}
	return mount
}

// lustreMount reads "10.0.0.1@o2ib,10.1.0.1@tcp:10.0.0.2@o2ib:/scratch". A network other than tcp is RDMA.
func lustreMount(source string) inventory.Mount {
	mount := inventory.Mount{Type: "lustre"}
	servers, _, _ := strings.Cut(source, ":/")
	for i, id := range strings.FieldsFunc(servers, func(r rune) bool { return r == ':' || r == ',' }) {
		host, network, _ := strings.Cut(id, "@")
		if i == 0 {
			mount.RDMA = network != "" && network != "lo" && !strings.HasPrefix(network, "tcp")
		}
		address, err := netip.ParseAddr(host)
		if server := netip.AddrPortFrom(address, lustrePort); err == nil && !slices.Contains(mount.Servers, server) {
			mount.Servers = append(mount.Servers, server)
		}
	}
	return mount
}
