package scheduler

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"autotune/internal/hostlist"
	"autotune/internal/usage"
)

// within sets a job's environment. A value with a newline is put in a file, and the variable names it.
func within(t *testing.T, variables map[string]string) {
	t.Helper()
	for _, name := range []string{"SLURM_JOB_NODELIST", "SLURM_JOB_ID", "SLURM_JOB_END_TIME", "PBS_NODEFILE", "LSB_MCPU_HOSTS", "LSB_DJOB_HOSTFILE", "PE_HOSTFILE"} {
		t.Setenv(name, "")
	}
	for name, value := range variables {
		if strings.Contains(value, "\n") {
			path := filepath.Join(t.TempDir(), name)
			if err := os.WriteFile(path, []byte(value), 0o600); err != nil {
				t.Fatal(err)
			}
			value = path
		}
		t.Setenv(name, value)
	}
}

func TestCurrent(t *testing.T) {
	for _, c := range []struct {
		scheduler string
		variables map[string]string
	}{
		{"slurm", map[string]string{"SLURM_JOB_NODELIST": "n[1-2]", "SLURM_TASKS_PER_NODE": "2(x2)", "PBS_NODEFILE": "other\n"}},
		{"slurm", map[string]string{"SLURM_JOB_NODELIST": "n1,n2", "SLURM_TASKS_PER_NODE": "3,2"}},
		{"pbs", map[string]string{"PBS_NODEFILE": "n1\nn1\nn2\nn2\n"}},
		{"lsf", map[string]string{"LSB_MCPU_HOSTS": "n1 2 n2 4 "}},
		{"lsf", map[string]string{"LSB_DJOB_HOSTFILE": "n1\nn2\nn1\nn2\n"}},
		{"sge", map[string]string{"PE_HOSTFILE": "n1 1 a.q@n1 UNDEFINED\nn2 2 a.q@n2 0,0:0,1\nn1 1 b.q@n1 UNDEFINED\n"}},
	} {
		within(t, c.variables)
		a, err := Current()
		if err != nil || a.Scheduler != c.scheduler || !slices.Equal(a.Hosts, []string{"n1", "n2"}) || a.PPN != 2 {
			t.Errorf("%v gives %+v, %v; want %s with 2 ranks on n1 and n2", c.variables, a, err, c.scheduler)
		}
	}
	within(t, nil)
	if a, err := Current(); a.Scheduler != "" || err != nil {
		t.Errorf("outside a job: %+v, %v", a, err)
	}
}

func TestCurrentNamesTheBrokenVariable(t *testing.T) {
	for name, value := range map[string]string{
		"SLURM_JOB_NODELIST": "n[1-", "PBS_NODEFILE": "/no/such/file", "LSB_MCPU_HOSTS": "n1 2 n2", "PE_HOSTFILE": "-n1 2 q\n",
	} {
		within(t, map[string]string{name: value})
		if _, err := Current(); !usage.Is(err) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=%q: %v", name, value, err)
		}
	}
}

func TestJobCPUs(t *testing.T) {
	got, err := jobCPUs("n[1-3]", "72(x2),36")
	if want := map[string]int{"n1": 72, "n2": 72, "n3": 36}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestWhyShared(t *testing.T) {
	for _, c := range []struct {
		node, job string
		ours      int
		want      string
	}{
		{"CPUAlloc=8 CPUEfctv=8 CPUTot=10 State=ALLOCATED", "OverSubscribe=NO", 8, ""},
		{"CPUAlloc=0 CPUTot=8 State=IDLE+DRAIN Reason=State=IDLE", "JobId=", 0, ""},
		{"CPUAlloc=2 CPUTot=8 State=MIXED+RESERVED", "OverSubscribe=OK", 2, ""},
		{"CPUAlloc=2 CPUTot=8 State=MIXED", "OverSubscribe=OK", 2, "2 of 8"},
		{"CPUAlloc=4 CPUTot=8 State=MIXED+DRAIN", "JobId=", 0, "another job"},
		{"CPUAlloc=0 CPUTot=8 State=IDLE", "JobId=", 0, "not allocated"},
		{"CPUAlloc=8 CPUTot=8 State=ALLOCATED", "OverSubscribe=YES", 8, "oversubscribed"},
	} {
		got := whyShared(parseRecords(c.node)[0], parseRecords(c.job)[0], c.ours, strings.Contains(c.node, "RESERVED"))
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: %q; want %q", c.node, got, c.want)
		}
	}
}

func TestCheckExclusiveKnowsANodeByItsOwnName(t *testing.T) {
	tools := t.TempDir()
	scontrol := "#!/bin/sh\n[ \"$4\" != nodes ] || echo NodeName=n1 CPUAlloc=4 CPUTot=8 State=MIXED\n"
	if err := os.WriteFile(filepath.Join(tools, "scontrol"), []byte(scontrol), 0o700); err != nil {
		t.Fatal(err)
	}
	within(t, map[string]string{"PATH": tools, "SLURM_CONF": ""})
	err := CheckExclusive(t.Context(), []string{"n1-ib", "storage"}, []string{"n1.cluster", "storage"})
	if err == nil || !strings.Contains(err.Error(), "on n1-ib (another job is running there);") {
		t.Errorf("got %v; want n1-ib alone refused", err)
	}
}

func TestReservedNodes(t *testing.T) {
	got := reservedNodes(parseRecords(`Nodes=a[1-2] Users=bob,me State=ACTIVE
		Nodes=b Users=me State=INACTIVE
		Nodes=c Users=bob State=ACTIVE
		Nodes=d Users=root Flags=MAINT,SPEC_NODES State=ACTIVE
		Nodes=e NodeName=e CoreIDs=0-3 Users=me State=ACTIVE`), []string{"me"})
	if want := map[string]bool{"a1": true, "a2": true, "d": true}; !maps.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func FuzzSchedulerText(f *testing.F) {
	for _, seed := range []string{"n1 2 n2 4", "72(x2),36", "NodeName=n1 CPUAlloc=1 State=IDLE+DRAIN\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		hosts, _, _ := lsfHosts(text)
		for _, host := range hosts {
			if err := hostlist.Check(host); err != nil {
				t.Fatal(err)
			}
		}
		if cpus, _ := jobCPUs("n[1-3]", text); len(cpus) > 3 || fewestTasks(text) < 0 {
			t.Fatalf("%v CPUs, %d tasks", cpus, fewestTasks(text))
		}
		for _, node := range parseRecords(text) {
			whyShared(node, node, 1, reservedNodes([]record{node}, nil)["n1"])
		}
	})
}
