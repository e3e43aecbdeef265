package runners_test

import (
	"os"
	"path/filepath"
	"testing"

	"autotune/runners"
)

func TestSharingSeesThroughAnAlias(t *testing.T) {
	hostname, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	tools := t.TempDir()
	for name, line := range map[string]string{
		"rsh":      "exec /bin/sh",
		"scontrol": `[ "$4" != nodes ] || echo NodeName=` + hostname + " CPUAlloc=4 CPUTot=8 State=MIXED",
	} {
		if err := os.WriteFile(filepath.Join(tools, name), []byte("#!/bin/sh\n"+line+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", tools+":"+os.Getenv("PATH"))
	for _, name := range []string{"SLURM_CONF", "SLURM_JOB_ID", "SLURM_JOB_NODELIST"} {
		t.Setenv(name, "")
	}
	c, err := runners.Open(t.Context(), runners.Options{Runner: "ssh", Hosts: []string{"alias-ib"}, RSH: filepath.Join(tools, "rsh"), RemoteDir: tools})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if got, err := c.Sharing(t.Context()); err != nil || !got[0].Busy {
		t.Errorf("got %+v, %v; want the node's job found", got, err)
	}
}
