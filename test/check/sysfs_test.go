package check

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"autotune/internal/inventory"
	"autotune/test/rig"
)

func readTree(t *testing.T, dir string) report {
	return read(t, exec.Command(rig.Binary(t), "check", "--json", "--sysfs", dir))
}

// hardware has a line for each port and each IPoIB interface.
func (r report) hardware() string {
	var lines []string
	for _, a := range r.Nodes[0].Adapters {
		for _, p := range a.Ports {
			line := fmt.Sprintf("%s:%d %s %s %s %s", a.Name, p.Number, a.Driver, p.Transport, p.State, inventory.Gigabits(p.Limit))
			if a.NUMANode != nil {
				line += fmt.Sprintf(" numa=%d cpus=%s", *a.NUMANode, a.LocalCPUs)
			}
			if len(p.RoCE) > 0 {
				line += fmt.Sprint(" gid=", p.RoCE[0].Index)
			}
			lines = append(lines, strings.TrimSpace(line+" "+p.Interface))
		}
	}
	for _, nic := range r.Nodes[0].Interfaces {
		if nic.IPoIB {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %d capable=%t %s:%d %s",
				nic.Name, nic.Mode, nic.MTU, nic.ConnectedCapable, nic.Adapter, nic.Port, nic.Parent)))
		}
	}
	return strings.Join(lines, "\n")
}

func TestCapturedTrees(t *testing.T) {
	var h100, h100Findings string
	for _, n := range []int{0, 1, 4, 5, 6, 7, 8, 9} {
		h100 += fmt.Sprintf("mlx5_%d:1 mlx5 InfiniBand ACTIVE 400 Gb/s\n", n)
		h100Findings += fmt.Sprintf("warning port-errors [sysfs] mlx5_%d:1\n", n)
	}
	const mlx4 = "mlx4_0:1 mlx4 InfiniBand ACTIVE 32 Gb/s\nmlx4_0:2 mlx4 InfiniBand ACTIVE 32 Gb/s"
	for name, want := range map[string][2]string{
		"hwloc-mlx4-fdr": {"mlx4_0:1 mlx4 InfiniBand ACTIVE 54.5 Gb/s numa=1 cpus=8-15 ib0\nib0 connected 2044 capable=true mlx4_0:1"},
		"hwloc-qib-qdr":  {"qib0:1 qib InfiniBand ACTIVE 32 Gb/s numa=2 cpus=0-39 ib0\nib0 connected 2044 capable=true qib0:1"},
		"gpud-h100-ndr":  {h100 + "mlx5_bond_0:1 mlx5 RoCE ACTIVE 200 Gb/s", h100Findings + "warning port-errors [sysfs] mlx5_bond_0:1"},
		"procfs-fixtures": {"hfi1_0:1 hfi1 Omni-Path ACTIVE 100 Gb/s\n" + mlx4 + "\nmlx5_0:1 mlx5 InfiniBand ACTIVE 25 Gb/s",
			"warning slow-link [sysfs] mlx5_0:1"},
		"node-exporter-fixtures": {"i40iw0:1 i40iw iWARP ACTIVE 10 Gb/s\n" + mlx4, "warning port-errors [sysfs] mlx4_0:1"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			rig.Must(t, exec.Command("tar", "-xzf", rig.Shared(t, "captures/"+name+".tar.gz"), "-C", dir))
			r := readTree(t, filepath.Join(dir, name, "sys"))
			same(t, "hardware", r.hardware(), want[0])
			same(t, "findings", r.findings(), want[1])
		})
	}
}

// build makes a tree from lines of "FOLDER: FILE=TEXT; LINK->TARGET". A later line overwrites an earlier one.
func build(t *testing.T, description string) string {
	root := t.TempDir()
	for line := range strings.Lines(strings.TrimSpace(description)) {
		folder, entries, _ := strings.Cut(strings.TrimSpace(line), ": ")
		for entry := range strings.SplitSeq(entries, "; ") {
			name, text, isFile := strings.Cut(entry, "=")
			if !isFile {
				name, text, _ = strings.Cut(entry, "->")
			}
			path := filepath.Join(root, folder, name)
			err := os.MkdirAll(filepath.Dir(path), 0o755)
			if err == nil && isFile {
				err = os.WriteFile(path, []byte(text+"\n"), 0o644)
			} else if err == nil {
				err = os.Symlink(text, path)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	return root
}

const (
	active = "state=4: ACTIVE; phys_state=5: LinkUp"
	// renamedMLX5 has enhanced IPoIB, a P_Key child, and the names that udev gives.
	renamedMLX5 = `
pci/a: numa_node=1; local_cpulist=32-63; driver->../mlx5_core
pci/a: current_link_speed=16.0 GT/s PCIe; current_link_width=16; max_link_speed=16.0 GT/s PCIe; max_link_width=16
pci/a/infiniband/ibp6s0: device->../..; hca_type=MT4123; fw_ver=20.39.1002
pci/a/infiniband/ibp6s0/ports/1: ` + active + `; link_layer=InfiniBand; rate=200 Gb/sec (4X HDR); gids/0=fe80:0000:0000:0000:0a0b:0c0d:0e0f:0001
class/infiniband: ibp6s0->../../pci/a/infiniband/ibp6s0
class/net/ibs1: type=32; mtu=4092; mode=datagram; carrier=1; address=00:00:10:29:fe:80:00:00:00:00:00:00:0a:0b:0c:0d:0e:0f:00:01
class/net/ibs1.8001: type=32; mtu=2044; mode=datagram; parent=ibs1; address=00:00:10:31:fe:80:00:00:00:00:00:00:0a:0b:0c:0d:0e:0f:00:01
`
	twoPortMLX4 = `
class/infiniband/mlx4_0/ports/1: ` + active + `; rate=40 Gb/sec (4X QDR); counters/port_xmit_data=4294967295
class/infiniband/mlx4_0/ports/2: ` + active + `; rate=40 Gb/sec (4X QDR)
class/net/ib1: type=32; mtu=2044; mode=connected; dev_port=0; dev_id=0x1; device/infiniband/mlx4_0=; address=80:00:00:49:fe:80:00:00:00:00:00:00:00:00:00:00:00:00:00:02
`
)

func TestShapesOfTree(t *testing.T) {
	for name, c := range map[string]struct{ tree, want string }{
		"mlx5": {renamedMLX5, `
ibp6s0:1 mlx5 InfiniBand ACTIVE 200 Gb/s numa=1 cpus=32-63 ibs1
ibs1 datagram 4092 capable=false ibp6s0:1
ibs1.8001 datagram 2044 capable=false ibp6s0:1 ibs1`},
		"mlx4 on an old kernel": {twoPortMLX4, `
mlx4_0:1 mlx4 InfiniBand ACTIVE 32 Gb/s
mlx4_0:2 mlx4 InfiniBand ACTIVE 32 Gb/s ib1
ib1 connected 2044 capable=true mlx4_0:2`},
		"others": {`
class/infiniband: scif0->../../gone
class/infiniband/hfi1_0/ports/1: ` + active + `; link_layer=InfiniBand; rate=100 Gb/sec (4X EDR)
class/infiniband/iwp3s0: node_type=4: RNIC; device/driver->cxgb4; device/numa_node=-1
class/infiniband/iwp3s0/ports/1: ` + active + `; link_layer=Ethernet; rate=40 Gb/sec (4X QDR); counters/symbol_error=N/A (no PMA)
class/infiniband/qib0/ports/1: ` + active + `; rate=10 Gb/sec (4X)
class/infiniband/soft: node_desc=rxe; parent=eth7
class/infiniband/soft/ports/1: ` + active + `; link_layer=Ethernet; rate=10 Gb/sec (1X QDR)
class/net/eth7: type=1; mtu=1500`, `
hfi1_0:1 hfi1 Omni-Path ACTIVE 100 Gb/s
iwp3s0:1 cxgb4 iWARP ACTIVE 40 Gb/s
qib0:1 qib InfiniBand ACTIVE 8 Gb/s
soft:1 rxe RoCE ACTIVE 0 Gb/s eth7`},
	} {
		t.Run(name, func(t *testing.T) {
			r := readTree(t, build(t, c.tree))
			same(t, "hardware", r.hardware(), c.want)
			same(t, "findings", r.findings(), "")
		})
	}
}

func TestFieldCase15TheIndexIsThatOfRoCEv2AndIPv4(t *testing.T) {
	const local, routable = "fe80:0000:0000:0000:0a0b:0cff:fe0d:0e0f", "0000:0000:0000:0000:0000:ffff:0a00:0105"
	r := readTree(t, build(t, `
class/infiniband/mlx5_2/ports/1: `+active+`; link_layer=Ethernet; rate=25 Gb/sec (1X EDR)
class/infiniband/mlx5_2/ports/1/gids: 0=`+local+`; 1=`+local+`; 2=0000:0000:0000:0000:0000:0000:0000:0000; 3=fd00:0000:0000:0000:0000:0000:0000:0005; 10=`+routable+`; 11=`+routable+`
class/infiniband/mlx5_2/ports/1/gid_attrs/types: 0=IB/RoCE v1; 1=RoCE v2; 3=RoCE v2; 10=IB/RoCE v1; 11=RoCE v2`))
	same(t, "hardware", r.hardware(), "mlx5_2:1 mlx5 RoCE ACTIVE 25 Gb/s gid=11")
}

func TestFaultsInATree(t *testing.T) {
	for name, c := range map[string]struct {
		tree, want string
		status     int
	}{
		"field case 14": {renamedMLX5 + "pci/a: current_link_width=8", "error pcie-degraded [sysfs] ibp6s0", 3},
		"field case 16": {renamedMLX5 + "pci/a/infiniband/ibp6s0/ports/1: state=2: INIT", "error port-init [sysfs] ibp6s0:1", 3},
		"narrow link":   {twoPortMLX4 + "class/infiniband/mlx4_0/ports/2: rate=10 Gb/sec (1X QDR)", "error slow-link [sysfs] mlx4_0:2", 3},
		"spare port":    {twoPortMLX4 + "class/infiniband/mlx4_0/ports/2: state=1: DOWN; rate=10 Gb/sec (4X)", "info port-down [sysfs] mlx4_0:2", 0},
		"governor":      {twoPortMLX4 + "devices/system/cpu/cpu0/cpufreq: scaling_governor=powersave", "warning power-saving-governor [sysfs]", 0},
	} {
		r := readTree(t, build(t, c.tree))
		if same(t, name, r.findings(), c.want); r.status != c.status {
			t.Errorf("%s: status %d", name, r.status)
		}
	}
}

func TestOddFilesNeverFailTheScan(t *testing.T) {
	dir := build(t, twoPortMLX4+"class/infiniband/odd: fw_ver->/dev/zero; hca_type=\x1b[2J; ports/1/rate/folder=; ports/x=; device->device")
	if err := syscall.Mkfifo(filepath.Join(dir, "class/infiniband/odd/ports/1/state"), 0o644); err != nil {
		t.Fatal(err)
	}
	out := rig.Must(t, exec.Command(rig.Binary(t), "check", "--sysfs", dir)).Stdout
	if !strings.Contains(out, "mlx4_0:2") || !strings.Contains(out, "odd:1: the port's state cannot be read") || strings.Contains(out, "\x1b") {
		t.Errorf("%q", out)
	}
}

func TestAWrongFolderIsAUsageError(t *testing.T) {
	dir := build(t, "sys/class/net/eth0: type=1")
	for path, want := range map[string]string{dir: "did you mean " + dir + "/sys?", dir + "/gone": "no such file", dir + "/sys/class": "stands for /sys"} {
		if result := rig.Run(t, exec.Command(rig.Binary(t), "check", "--sysfs", path)); result.Status != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: %s", path, result)
		}
	}
}
