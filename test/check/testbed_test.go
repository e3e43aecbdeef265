package check

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"autotune/test/rig"
)

func (r report) networks() string {
	var words []string
	for _, network := range r.Networks {
		words = append(words, strings.Join(network.Devices(), "/")+map[bool]string{true: "*"}[network.HostNames])
	}
	return strings.Join(words, " ")
}

func (r report) controlled() string {
	var words []string
	for _, node := range r.Nodes {
		for _, nic := range node.Interfaces {
			if nic.Control {
				words = append(words, node.Host+":"+nic.Name)
			}
		}
	}
	return strings.Join(words, " ")
}

func TestOverSSH(t *testing.T) {
	bed := rig.NewTestbed(t, 3)
	check := func(t *testing.T, args ...string) report {
		return read(t, bed.Command("tb0", append([]string{rig.Binary(t), "check", "--json"}, args...)...))
	}
	on := func(t *testing.T, node, script string) { rig.Must(t, bed.Command(node, "sh", "-ec", script)) }

	t.Run("healthy", func(t *testing.T) {
		before := bed.State()
		r := check(t, "--hosts", "tb[1-3]")
		same(t, "networks", r.networks(), "eth0* hs0 hs1")
		same(t, "control", r.controlled(), "tb1:eth0 tb2:eth0 tb3:eth0")
		same(t, "findings", r.findings(), "")
		if r.status != 0 || bed.State() != before {
			t.Errorf("status %d, or the nodes changed", r.status)
		}
	})
	t.Run("sudo over a rail", func(t *testing.T) {
		rig.Need(t, "sudo")
		r := read(t, bed.Command("tb1", rig.Binary(t), "check", "--json", "--sudo", "--hosts", "10.77.2.3,10.77.2.4"))
		same(t, "control", r.controlled(), "10.77.2.3:hs1 10.77.2.4:hs1")
		same(t, "networks", r.networks(), "eth0 hs0 hs1*")
	})
	t.Run("srun", func(t *testing.T) {
		bed.StartSlurm()
		r := read(t, bed.Command("tb0", "env", "SSH_CONNECTION=192.0.2.9 40000 10.77.0.1 22",
			"prlimit", "--memlock=65536:", "salloc", "-Q", "-N2", rig.Binary(t), "check", "--json"))
		same(t, "control", r.controlled(), "tb1:eth0 tb2:eth0")
		// Field case 13: the limit is the one inside the job.
		if limit := r.Nodes[0].Memlock; limit == nil || *limit != 65536 {
			t.Errorf("memlock %v, want the job's 64 KiB", limit)
		}
	})
	t.Run("field case 6, and nodes that differ", func(t *testing.T) {
		for _, node := range []string{"tb1", "tb2", "tb3"} {
			on(t, node, "ip link add docker0 up type bridge; ip addr add 172.17.0.1/16 dev docker0; ip link add c0 up master docker0 type veth peer c1; ip link set c1 up")
		}
		on(t, "tb2", "ip link set hs0 down; ip link set hs0 name fast up; ip link set hs1 mtu 9000")
		r := check(t, "--hosts", "tb[1-3]")
		same(t, "networks", r.networks(), "eth0* hs0/fast hs1")
		same(t, "findings", r.findings(), "warning duplicate-address [tb1 tb2 tb3] docker0\nwarning mtu-differs [tb2] hs1")
		same(t, "by hand", check(t, "--hosts", "tb[1-3]", "--devices", "tb[1,3]=hs0,tb2=fast").networks(), "hs0/fast*")

		table := strings.Join(strings.Fields(rig.Must(t, bed.Command("tb0", rig.Binary(t), "check", "--hosts", "tb[1-3]")).Stdout), " ")
		for _, row := range []string{"eth0 eth0 tb[1-3] Ethernet up 1500", "hs1 hs1 tb[1,3] Ethernet up 1500", "hs1 hs1 tb2 Ethernet up 9000"} {
			if !strings.Contains(table, row) {
				t.Errorf("no %q in %s", row, table)
			}
		}
	})
	t.Run("no common network", func(t *testing.T) {
		on(t, "tb3", "ip link del hs0; ip link del hs1; ip addr flush dev eth0; ip addr add 10.88.0.4/24 dev eth0")
		rsh := filepath.Join(bed.Dir, "rsh")
		script := fmt.Sprintf("#!/bin/sh\nexec ip netns exec %s$1 sh -c \"$2\"\n", bed.Namespace(""))
		if err := os.WriteFile(rsh, []byte(script), 0o755); err != nil {
			t.Fatal(err)
		}
		r := read(t, exec.Command(rig.Binary(t), "check", "--json", "--hosts", "tb1,tb3", "--rsh", rsh))
		if f := r.Findings[0]; r.status != 3 || f.ID != "no-common-network" || !f.Blocks || !strings.Contains(f.Message, "eth0 10.88.0.0/24 on tb3") {
			t.Errorf("status %d, %+v", r.status, r.Findings)
		}
	})
}
