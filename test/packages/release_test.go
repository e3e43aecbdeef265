//go:build release

package packages

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"autotune/test/rig"
)

// This takes minutes from a cold build cache, and installs a package on this machine for as long as it runs.
func TestReleasePackages(t *testing.T) {
	rig.NeedRoot(t)
	rig.Need(t, "dpkg", "rpm")
	if exec.Command("dpkg", "--status", "autotune").Run() == nil {
		t.Fatal("autotune is installed, and this test would remove it")
	}
	out := t.TempDir()
	runIn(t, "/", []string{"OUT=" + out, "VERSION=1.2.3"}, rig.Path("packaging", "build"))
	runIn(t, out, nil, "sha256sum", "--check", "SHA256SUMS")

	contents := []string{"bin/autotune\n", "share/man/man1/autotune-env.1.gz", "share/bash-completion/completions/autotune", "/_autotune", "autotune.fish", "share/doc/autotune/docs/install.md"}
	for _, arch := range []struct {
		name, rpm string
		machine   elf.Machine
	}{{"amd64", "x86_64", elf.EM_X86_64}, {"arm64", "aarch64", elf.EM_AARCH64}} {
		folder := "autotune-1.2.3-linux-" + arch.name
		rig.WantText(t, runIn(t, out, nil, "tar", "-xvf", folder+".tar.gz"), contents...)
		rig.WantText(t, runIn(t, out, nil, "dpkg", "--contents", "autotune_1.2.3_"+arch.name+".deb"), contents...)
		rig.WantText(t, runIn(t, out, nil, "rpm", "--query", "--list", "--package", "autotune-1.2.3-1."+arch.rpm+".rpm"), contents...)
		binary, err := elf.Open(filepath.Join(out, folder, "bin", "autotune"))
		if err != nil {
			t.Fatal(err)
		}
		if binary.Machine != arch.machine || binary.Section(".interp") != nil {
			t.Errorf("%s is for %s, or is not static", folder, binary.Machine)
		}
		binary.Close()
	}

	runIn(t, out, nil, "dpkg", "--install", "autotune_1.2.3_"+runtime.GOARCH+".deb")
	defer runIn(t, out, nil, "dpkg", "--purge", "autotune")
	rig.WantText(t, runIn(t, "/", nil, "/usr/bin/autotune", "version"), "autotune 1.2.3 ")
	runMainJob(t, "/usr/bin/autotune")
}
