package runners_test

import (
	"strings"
	"testing"

	"autotune/runners"
	"autotune/test/rig"
)

func openLab(t *testing.T) *runners.Cluster {
	t.Helper()
	c := open(t, runners.Options{Runner: "lab"})
	if c.Loopback() {
		rig.Missing(t, "user namespaces: "+c.Notes()[0])
	}
	return c
}

func TestLabNodesAreTwoMachines(t *testing.T) {
	c := openLab(t)
	for _, script := range []string{"uname -n", "cat /proc/sys/kernel/random/boot_id", "readlink /proc/self/ns/ipc", "stat -c %d /dev/shm", "stat -c %d /run"} {
		got, err := shell.Each(t.Context(), c, same(script))
		if err != nil || got[0] == got[1] {
			t.Errorf("%s: %q, %v; want two different answers", script, got, err)
		}
	}
	got, err := shell.Each(t.Context(), c, same("echo $(ls -d /sys/class/net/[eh]*[0-9]) $(cat /sys/class/net/hs1/operstate)"))
	if want := "/sys/class/net/eth0 /sys/class/net/hs0 /sys/class/net/hs1 up"; err != nil || got[1] != want {
		t.Errorf("links: %q, %v; want %q", got, err, want)
	}
}

func TestLabRemoteShellActsLikeSSH(t *testing.T) {
	c := openLab(t)
	path, err := c.Put(t.Context(), "where", []byte("#!/bin/sh\necho $(uname -n) ${LOCAL_ONLY-unset}; exit 7\n"))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	status, err := c.Launch(t.Context(), runners.Job{
		Argv: []string{"sh", "-c", `"$1"; "$0" -x lab2 "$1"`, c.RemoteShell()[0], path},
		Env:  []string{"LOCAL_ONLY=set"}, Stdout: &out, Stderr: &out,
	})
	if want := "lab1 set\nlab2 unset\n"; status != 7 || err != nil || out.String() != want {
		t.Errorf("got %q, status %d, %v; want %q, status 7", out.String(), status, err, want)
	}
}
