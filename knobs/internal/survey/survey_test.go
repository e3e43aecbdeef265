package survey

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/prometheus/procfs"

	"autotune/internal/inventory"
)

func TestNetworkMounts(t *testing.T) {
	type options = map[string]string
	table := []*procfs.MountInfo{
		{MountPoint: "/", FSType: "ext4"},
		{MountPoint: `/my\040home`, FSType: "nfs4", SuperOptions: options{"addr": "10.0.0.9", "proto": "tcp", "clientaddr": "10.0.0.1"}},
		{MountPoint: "/data", FSType: "nfs", SuperOptions: options{"addr": "10.0.1.9", "proto": "rdma", "port": "20049"}},
		{MountPoint: "/scratch", FSType: "lustre", Source: "10.0.1.7@o2ib1,10.0.0.7@tcp:10.0.1.8@o2ib1:/fs"},
		{MountPoint: "/work", FSType: "lustre", Source: "10.0.0.7@tcp0:/fs/sub"},
	}
	towards := func(address netip.Addr) string { return []string{"eth0", "ib0"}[address.As4()[2]] }
	const want = "[{/my home nfs [10.0.0.9:2049] eth0 false} {/data nfs [10.0.1.9:20049] ib0 true} " +
		"{/scratch lustre [10.0.1.7:988 10.0.0.7:988 10.0.1.8:988] ib0 true} {/work lustre [10.0.0.7:988] eth0 false}]"
	if got := fmt.Sprint(networkMounts(table, towards)); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func FuzzLustreSource(f *testing.F) {
	f.Add("10.0.1.7@o2ib1,10.0.0.7@tcp:10.0.1.8@o2ib1:/fs")
	f.Fuzz(func(t *testing.T, source string) {
		for _, server := range lustreMount(source).Servers {
			if !server.IsValid() {
				t.Errorf("%q gave %v", source, server)
			}
		}
	})
}

func TestControlReachesTheDevicesUnderAnInterface(t *testing.T) {
	controlled := func(connection string) (names []string) {
		nics := []inventory.Interface{
			{Name: "test0", Bond: "testbond"}, {Name: "test1", Bond: "testbond"}, {Name: "test2"}, {Name: "testbond"},
			{Name: "testbond.7", Parent: "testbond", Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.5/24")}},
		}
		markControl(nics, login{environment: []string{"SSH_CONNECTION=" + connection}})
		for _, nic := range nics {
			if nic.Control {
				names = append(names, nic.Name)
			}
		}
		return names
	}
	if got := fmt.Sprint(controlled("127.0.0.1 40000 192.0.2.5 22")); got != "[test0 test1 testbond testbond.7]" {
		t.Error(got)
	}
	if got := controlled("127.0.0.1 40000 192.0.2.99 22"); got != nil {
		t.Errorf("the login node's connection marked %v", got)
	}
}
