package runners_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"autotune/runners"
	"autotune/test/rig"
)

func TestOverRealSSH(t *testing.T) {
	bed, binary := rig.NewTestbed(t, 2), publicCopy(t)
	options := runners.Options{Runner: "ssh", Hosts: []string{"tb1", "tb2"}}
	onHead := func(p plan) *exec.Cmd { return bed.Command("tb0", p.argv(binary)...) }
	awaitEmpty := func(t *testing.T) {
		t.Helper()
		for _, node := range []string{"tb0", "tb1", "tb2"} {
			eventually(t, node+" has no process", func() bool { return len(bed.Processes(node)) == 0 })
		}
	}

	t.Run("the binary is sent only where it is hidden", func(t *testing.T) {
		rig.Must(t, bed.Command("tb2", "mount", "-t", "tmpfs", "none", filepath.Dir(binary)))
		defer rig.Must(t, bed.Command("tb2", "umount", "-l", filepath.Dir(binary)))
		got := rig.Must(t, onHead(plan{Options: options, Script: "readlink /proc/$PPID/exe"}))
		if !strings.HasPrefix(got.Stdout, binary+"\n/var/tmp/autotune-0/autotune-") {
			t.Error(got)
		}
	})

	t.Run("an unreachable host is named with ssh's reason", func(t *testing.T) {
		// The head node has no route beyond the testbed's own networks.
		got := rig.Run(t, onHead(plan{Options: runners.Options{Runner: "ssh", Hosts: []string{"tb1", "10.77.1.2", "10.77.1.3"}}}))
		if got.Status == 0 || !strings.Contains(got.Stdout, "10.77.1.[2-3]: ssh: connect to host 10.77.1.[2-3] port 22: Network is unreachable") {
			t.Error(got)
		}
	})

	// Each job leaves a daemon on tb2 that only the agent there can end.
	job := "mpirun.openmpi -H tb1,tb2 sh -c 'setsid sleep 300 <&- >&- 2>&- & exec " + buildRing(t, bed.Dir) + " wait'"
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(fmt.Sprint("nothing is left after ", signal), func(t *testing.T) {
			controller := startBackground(t, onHead(plan{Options: options, Script: "echo agent on $(uname -n)", Job: "echo $PUT; " + job}))
			put := regexp.MustCompile(`/tmp/autotune-\w+`).FindString(controller.await(t, "rank 0 on tb1", "rank 1 on tb2"))
			if rest := controller.end(t, signal); signal == syscall.SIGINT && !strings.Contains(rest, "agent on tb1\nagent on tb2") {
				t.Errorf("the agents did not outlast Ctrl-C:\n%s", rest)
			}
			awaitEmpty(t)
			if put == "" || exists(put) {
				t.Errorf("the folder %q is left", put)
			}
		})
	}

	t.Run("both ends notice a cut link", func(t *testing.T) {
		cmd := onHead(plan{Options: options, Job: "echo started; sleep 300"})
		cmd.Env = append(cmd.Env, "AUTOTUNE_NODE_TIMEOUT=3s")
		controller := startBackground(t, cmd)
		controller.await(t, "started")
		rig.Must(t, exec.Command("ip", "-n", bed.Namespace("switch"), "link", "set", "eth0-2", "down"))
		controller.await(t, "tb2: node lost: no heartbeat")
		awaitEmpty(t)
	})
}

func TestSudo(t *testing.T) {
	rig.NeedRoot(t)
	rig.Need(t, "sudo", "unshare", "setpriv")
	binary, rules := publicCopy(t), filepath.Join(t.TempDir(), "sudoers")
	// The rule exists only in a mount namespace of this test's own.
	asNobody := func(rule string, p plan) rig.Result {
		if err := os.WriteFile(rules, []byte("Defaults !fqdn, !syslog\n"+rule+"\n"), 0o440); err != nil {
			t.Fatal(err)
		}
		const script = `mount -t tmpfs none /run && mount --bind "$0" /etc/sudoers && cd / && exec setpriv --reuid nobody --regid 65534 --clear-groups "$@"`
		return rig.Run(t, exec.Command("unshare", append([]string{"-m", "sh", "-c", script, rules}, p.argv(binary)...)...))
	}
	p := plan{Options: runners.Options{Runner: "local", Sudo: true, RemoteBinary: binary}, Script: "echo agent $(id -un)", Job: `echo job $(id -un) $(stat -c %U "$PUT")`}
	allowed := "nobody ALL=(root) NOPASSWD: " + binary + " __agent"

	if got := asNobody(allowed, p); got.Status != 0 || got.Stdout != "agent root\njob nobody nobody\n" {
		t.Error(got)
	}
	if got := asNobody("nobody ALL=(root) ALL", p); got.Status == 0 || !strings.Contains(got.Stdout, "NOPASSWD") {
		t.Error(got)
	}
	if err := os.Chmod(binary, 0o777); err != nil {
		t.Fatal(err)
	}
	if got := asNobody(allowed, p); got.Status == 0 || !strings.Contains(got.Stdout, "can be changed by others than root") {
		t.Error(got)
	}
}
