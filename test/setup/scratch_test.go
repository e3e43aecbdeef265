package setup

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"autotune/test/rig"
)

// fakeEthtool is an adapter with rings, channels and coalescing, in ethtool's layout. $DRIVER picks the rules for coalescing.
const fakeEthtool = `#!/bin/sh
cd "$AUTOTUNE_ROOT/nic" || exit
case "$DRIVER $3 $(cat adaptive-rx)" in
"ice rx-usecs on") exit 1 ;;
"mlx5 adaptive-rx "*) echo 3 >rx-usecs; echo 32 >rx-frames ;;
esac
case $1 in
-[KGLC]) echo "$4" >"./$3" ;;
-k) printf 'Features for ib0:\ngeneric-receive-offload: %s\nrx-gro-hw: off [fixed]\n' "$(cat gro)" ;;
-g) printf 'Ring parameters for ib0:\nPre-set maximums:\nRX:\t\t8192\nTX:\t\t8192\nCurrent hardware settings:\nRX:\t\t%s\nRX Mini:\tn/a\nTX:\t\t64\n' "$(cat rx)" ;;
-l) printf 'Channel parameters for ib0:\nPre-set maximums:\nCombined:\t63\nCurrent hardware settings:\nRX:\t\tn/a\nCombined:\t%s\n' "$(cat combined)" ;;
-c) printf 'Coalesce parameters for ib0:\nAdaptive RX: %s  TX: on\nrx-usecs: %s\nrx-usecs-irq: n/a\nrx-frames: %s\n' "$(cat adaptive-rx)" "$(cat rx-usecs)" "$(cat rx-frames)" ;;
esac
`

const cpu = "sys/devices/system/cpu/"

// scratchNode has, for each file, the value before and after everyMechanism.
var scratchNode = map[string][2]string{
	"sys/class/net/ib0/mode":                 {"datagram", "connected"},
	"sys/class/net/ib0/mtu":                  {"2044", "65520"},
	"sys/class/net/ib0/tx_queue_len":         {"256", "5000"},
	"sys/class/net/ib0/device/local_cpulist": {"8-15", "8-15"},
	"sys/class/net/ib0/device/msi_irqs/40":   {"msix", "msix"},
	"sys/class/net/ib0/device/msi_irqs/41":   {"msix", "msix"},
	"proc/irq/40/smp_affinity_list":          {"0-15", "8-15"},
	"proc/irq/50/smp_affinity_list":          {"0-15", "0-15"},
	"proc/sys/net/ipv4/tcp_rmem":             {"4096 131072 6291456", "4096 262144 16777216"},
	cpu + "cpu0/cpufreq/scaling_governor":    {"powersave", "performance"},
	cpu + "cpu1/cpufreq/scaling_governor":    {"schedutil", "performance"},
	cpu + "cpu0/cpuidle/state1/latency":      {"10", "10"},
	cpu + "cpu0/cpuidle/state1/disable":      {"1", "0"},
	cpu + "cpu0/cpuidle/state2/latency":      {"133", "133"},
	cpu + "cpu0/cpuidle/state2/disable":      {"0", "1"},
	"nic/gro":                                {"on", "off"},
	"nic/rx":                                 {"1024", "4096"},
	"nic/combined":                           {"8", "12"},
	"nic/adaptive-rx":                        {"on", "off"},
	"nic/rx-usecs":                           {"16", "7"},
	"nic/rx-frames":                          {"1", "1"},
}

func TestScriptOnScratchTree(t *testing.T) {
	for driver, frames := range map[string]string{"ice": "1", "mlx5": "32"} {
		t.Run(driver, func(t *testing.T) { testScript(t, driver, frames) })
	}
}

func testScript(t *testing.T, driver, framesAfter string) {
	script, root, tools := filepath.Join(generate(t, "script", everyMechanism), "autotune-node.sh"), t.TempDir(), t.TempDir()
	before, after := map[string]string{}, map[string]string{}
	for path, values := range scratchNode {
		before[path], after[path] = values[0]+"\n", values[1]+"\n"
	}
	after["nic/rx-frames"] = framesAfter + "\n"
	plant(t, root, before)
	// A folder cannot be read either, and so stands for the file of an offline CPU.
	if err := os.MkdirAll(filepath.Join(root, cpu, "cpu2/cpufreq/scaling_governor"), 0o755); err != nil {
		t.Fatal(err)
	}
	plant(t, tools, map[string]string{"ethtool": fakeEthtool})
	run := func(verb string, status int, want map[string]string) rig.Result {
		t.Helper()
		cmd := exec.Command(script, verb)
		cmd.Env = append(os.Environ(), "AUTOTUNE_ROOT="+root, "DRIVER="+driver, "PATH="+tools+":"+os.Getenv("PATH"))
		got, files := rig.Run(t, cmd), tree(t, root)
		maps.DeleteFunc(files, func(path, _ string) bool { return strings.HasPrefix(path, "run/") })
		if got.Status != status || !maps.Equal(files, want) {
			t.Fatalf("%s: %s\n got %q\nwant %q", verb, got, files, want)
		}
		return got
	}
	run("undo", 0, before)
	rig.WantText(t, run("verify", 3, before).Stdout, "mtu: expected 65520, found 2044")
	run("apply", 0, after)
	if again := run("apply", 0, after); again.Stdout != "" {
		t.Errorf("the second run changed something: %s", again)
	}
	run("verify", 0, after)

	byHand := map[string]string{"nic/rx": "2048\n"}
	plant(t, root, byHand)
	maps.Copy(before, byHand)
	rig.WantText(t, run("undo", 0, before).Stderr, "left at 2048")

	if err := os.RemoveAll(filepath.Join(root, "sys/devices")); err != nil {
		t.Fatal(err)
	}
	maps.DeleteFunc(after, func(path, _ string) bool { return strings.HasPrefix(path, cpu) })
	rig.WantText(t, run("apply", 1, after).Stderr, "scaling_governor: this node has no such setting", "disable: this node has no such setting")
}

func TestShellcheck(t *testing.T) {
	rig.Need(t, "shellcheck")
	rig.Must(t, exec.Command("shellcheck",
		filepath.Join(generate(t, "script", everyMechanism), "autotune-node.sh"),
		filepath.Join(generate(t, "script", onTestbed), "autotune-node.sh"),
		filepath.Join(generate(t, "systemd", onTestbed), "90-autotune"),
		filepath.Join(generate(t, "networkmanager", everyMechanism), "autotune-networkmanager.sh")))
}

func TestSystemdAcceptsUnit(t *testing.T) {
	rig.Need(t, "systemd-analyze")
	unit := filepath.Join(generate(t, "systemd", everyMechanism), "autotune-node.service")
	if got := rig.Must(t, exec.Command("systemd-analyze", "verify", unit)); strings.Contains(got.Stderr, "autotune") {
		t.Error(got)
	}
}

func TestNetworkManagerKeyfiles(t *testing.T) {
	rig.Need(t, "nmcli")
	script := filepath.Join(generate(t, "networkmanager", append(onTestbed[:1:1], everyMechanism...)), "autotune-networkmanager.sh")
	profiles := t.TempDir()
	for device, kind := range map[string]string{"ib0": "infiniband", "hs0": "ethernet", "ib00": "infiniband"} {
		plant(t, profiles, map[string]string{device + ".nmconnection": rig.Must(t, exec.Command("nmcli", "--offline", "connection", "add",
			"type", kind, "ifname", device, "ipv4.method", "manual", "ipv4.addresses", "192.0.2.1/24")).Stdout})
	}
	before := tree(t, profiles)
	rig.Must(t, exec.Command(script, profiles))
	after := tree(t, profiles)
	rig.WantText(t, after["ib0.nmconnection"], "[infiniband]\nmtu=65520\ntransport-mode=connected\n", "address1=192.0.2.1/24",
		"feature-gro=false", "ring-rx=4096", "coalesce-adaptive-rx=0")
	if strings.Contains(after["ib0.nmconnection"], "rx-usecs") {
		t.Error("the delay goes in one call with adaptive mode, and mlx5 would lose it")
	}
	rig.WantText(t, after["hs0.nmconnection"], "[ethernet]\nmtu=9000\n")
	if after["ib00.nmconnection"] != before["ib00.nmconnection"] {
		t.Error("another device's profile changed")
	}
	if info, err := os.Stat(filepath.Join(profiles, "ib0.nmconnection")); err != nil || info.Mode() != 0o600 {
		t.Errorf("NetworkManager would ignore the keyfile: %v, %v", info, err)
	}
	rig.Must(t, exec.Command(script, profiles))
	if !maps.Equal(after, tree(t, profiles)) {
		t.Error("the second run changed something")
	}
	if got := rig.Run(t, exec.Command(script, t.TempDir())); got.Status != 1 {
		t.Errorf("a folder without the profiles: %s", got)
	}
}

func TestNetplanMerges(t *testing.T) {
	rig.Need(t, "netplan")
	root := t.TempDir()
	plant(t, root, map[string]string{"etc/netplan/50-site.yaml": "network: {version: 2, ethernets: {ib0: {addresses: [192.0.2.1/24], mtu: 2044}}}"})
	rig.Must(t, setupCommand(t, keep(t, improved(everyMechanism)), "netplan", filepath.Join(root, "etc/netplan")))
	// netplan also asks udev to reload, which new namespaces and an empty /run keep from this machine's.
	rig.Must(t, exec.Command("unshare", "-rnm", "sh", "-ec", `mount -t tmpfs none /run; netplan generate --root-dir "$0"`, root))
	made := tree(t, filepath.Join(root, "run/systemd/network"))
	rig.WantText(t, made["10-netplan-ib0.network"], "Mode=connected", "MTUBytes=65520", "Address=192.0.2.1/24")
}

// The network scripts read an ifcfg file by sourcing it.
func TestIfcfgAppends(t *testing.T) {
	fragment := tree(t, generate(t, "ifcfg", everyMechanism))["ifcfg-ib0.append"]
	got := rig.Must(t, exec.Command("bash", "-ec", "IPADDR=192.0.2.1\nMTU=2044\n"+fragment+`echo "$IPADDR $TYPE $CONNECTED_MODE $MTU $ETHTOOL_OPTS"`))
	rig.WantText(t, got.Stdout, "192.0.2.1 InfiniBand yes 65520 -K ib0 gro off; -G ib0 rx 4096\n")
}
