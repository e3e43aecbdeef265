// Package setup tests the files of `autotune setup` with the programs that read them.
// Nothing here runs against this machine's own settings: only in a testbed node, a scratch tree or the guest.
package setup

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/results"
	"autotune/test/rig"
)

func setting(mechanism study.Mechanism, device, key, value string) study.NodeSetting {
	knob := strings.TrimSuffix(string(mechanism)+"."+key, ".")
	return study.NodeSetting{Knob: space.Name(knob), Mechanism: mechanism, Device: device, Key: key, Value: value,
		IPoIB: strings.HasPrefix(device, "ib")}
}

// connectedMode lists the MTU first, which no format may follow.
func connectedMode(device, mtu string) []study.NodeSetting {
	return []study.NodeSetting{setting(study.MTU, device, "", mtu), setting(study.IPoIBMode, device, "", "connected")}
}

// onTestbed has only settings that belong to a network namespace.
var onTestbed = []study.NodeSetting{
	setting(study.MTU, "hs0", "", "9000"),
	setting(study.MTU, "hs1", "", "9000"),
	setting(study.TxQueue, "hs0", "", "5000"),
	setting(study.Offload, "hs0", "tso", "off"),
	setting(study.Offload, "hs1", "gro", "on"),
	setting(study.Sysctl, "", "net.ipv4.tcp_rmem", "4096 262144 16777216"),
	setting(study.Sysctl, "", "net.ipv4.tcp_slow_start_after_idle", "0"),
}

// everyMechanism must never be applied outside a scratch tree.
var everyMechanism = append(connectedMode("ib0", "65520"),
	setting(study.TxQueue, "ib0", "", "5000"),
	setting(study.Offload, "ib0", "gro", "off"),
	setting(study.Ring, "ib0", "rx", "4096"),
	setting(study.Channels, "ib0", "combined", "12"),
	setting(study.Coalesce, "ib0", "adaptive-rx", "off"),
	setting(study.Coalesce, "ib0", "rx-usecs", "7"),
	setting(study.Sysctl, "", "net.ipv4.tcp_rmem", "4096 262144 16777216"),
	setting(study.IRQAffinity, "ib0", "", "local"),
	setting(study.Governor, "", "", "performance"),
	setting(study.IdleLatency, "", "", "10"),
)

func improved(settings []study.NodeSetting) *study.Study {
	knobs := space.Space{{Name: space.Fabric, Scope: space.Job}}
	for _, s := range settings {
		knobs = append(knobs, space.Knob{Name: s.Knob, Scope: space.Node})
	}
	return &study.Study{
		Name: "s", Offer: space.Offer{Knobs: knobs}, Objective: study.Communication, Engine: "tcp", NodeSettings: settings,
		Site: study.Site{Runner: "ssh", Hosts: []string{"10.77.0.2", "10.77.0.3"}, PPN: 1},
		Conclusion: study.Conclusion{Verdict: study.Improved, Complete: true,
			Speedup: study.Interval{Estimate: 1.5, Low: 1.4, High: 1.6}},
	}
}

// keep stores a study, and returns the results folder.
func keep(t *testing.T, s *study.Study) string {
	t.Helper()
	dir := t.TempDir()
	store, err := results.Create(dir, s)
	if err != nil {
		t.Fatal(err)
	}
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}
	return dir
}

func setupCommand(t *testing.T, dir, format, output string, more ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(rig.Binary(t), append([]string{"setup", "--dir", dir, "--format", format, "--output", output}, more...)...)
}

// generate returns the folder with the files for some settings.
func generate(t *testing.T, format string, settings []study.NodeSetting) string {
	t.Helper()
	output := t.TempDir()
	rig.Must(t, setupCommand(t, keep(t, improved(settings)), format, output))
	return output
}

// tree returns the text of each regular file below a folder.
func tree(t *testing.T, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(root, path))
		files[path] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func plant(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for path, text := range files {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
}
