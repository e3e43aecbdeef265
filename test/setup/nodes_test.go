package setup

import (
	"path/filepath"
	"strings"
	"testing"

	"autotune/internal/study"
	"autotune/test/rig"
)

var applied = []string{"hs0/mtu:9000", "hs1/mtu:9000", "hs0/tx_queue_len:5000", "hs0 tcp-segmentation-offload: off",
	"hs1 generic-receive-offload: on", "tcp_rmem:4096\t262144\t16777216", "tcp_slow_start_after_idle:0"}

func stateOf(bed *rig.Testbed, node string) string {
	var b strings.Builder
	for line := range strings.Lines(bed.State()) {
		if rest, found := strings.CutPrefix(line, node+" "); found {
			b.WriteString(rest)
		}
	}
	return b.String()
}

func onNode(t *testing.T, bed *rig.Testbed, node, script string, args ...string) rig.Result {
	t.Helper()
	return rig.Must(t, bed.Command(node, append([]string{"sh", "-ec", script, "sh"}, args...)...))
}

func TestScriptApplyAndPlaybookAgree(t *testing.T) {
	rig.Need(t, "ansible-playbook")
	bed := rig.NewTestbed(t, 2)
	output, original := generate(t, "ansible", onTestbed), bed.State()
	script := filepath.Join(output, "autotune-node.sh")
	same := func(what, want string) {
		t.Helper()
		if bed.State() != want {
			t.Fatalf("the nodes' state differs after %s", what)
		}
	}
	each := func(verb string) {
		t.Helper()
		for _, node := range []string{"tb1", "tb2"} {
			rig.Must(t, bed.Command(node, script, verb))
		}
	}
	each("apply")
	tuned := bed.State()
	rig.WantText(t, stateOf(bed, "tb2"), applied...)
	each("apply")
	each("verify")
	same("a second run", tuned)
	each("undo")
	same("undo", original)

	s := improved(onTestbed)
	s.Site.Hosts = []string{"tb1", "tb2"}
	dir := keep(t, s)
	// --force, since this study has no hardware to compare.
	rig.Must(t, bed.Command("tb0", rig.Binary(t), "apply", "s", "--dir", dir, "--hosts", "tb[1-2]", "--yes", "--force"))
	same("autotune apply, in place of the script", tuned)
	rig.Must(t, bed.Command("tb0", rig.Binary(t), "restore", "--dir", dir, "--hosts", "tb[1-2]", "--yes"))
	same("autotune restore", original)

	// The nodes share /etc with this machine, but each has a /var/tmp of its own.
	play := func(more ...string) string {
		t.Helper()
		return rig.Must(t, bed.Command("tb0", append([]string{"env", "LC_ALL=C.UTF-8", "ANSIBLE_HOME=" + bed.Dir, "ANSIBLE_PIPELINING=1",
			"ANSIBLE_REMOTE_TMP=/var/tmp/ansible", "ANSIBLE_SSH_CONTROL_PATH_DIR=/run/ansible", "ansible-playbook", "-i", "tb1,tb2", filepath.Join(output, "autotune.yml"),
			"-e", "autotune_prefix=/var/tmp/root ansible_python_interpreter=/usr/bin/python3"}, more...)...)).Stdout
	}
	play()
	same("the playbook", tuned)
	rig.WantText(t, onNode(t, bed, "tb2", "systemctl --root /var/tmp/root is-enabled autotune-node; /var/tmp/root/usr/local/sbin/autotune-node.sh verify").Stdout, "enabled")
	rig.WantText(t, play("--limit", "tb1"), "changed=0")
	play("-e", "autotune_state=absent")
	same("the playbook's undo", original)
	if left := onNode(t, bed, "tb1", "find /var/tmp/root ! -type d").Stdout; left != "" {
		t.Errorf("left behind: %s", left)
	}
}

// underGPFS runs a command while a connection to the GPFS port of $1 is open, and then lists that connection.
const underGPFS = `exec 3<>"/dev/tcp/$1/1191"; shift; "$@"; echo "status $?"; ss -Htn state established 'dport = 1191'`

func TestTheScriptLowersNoMTUUnderGPFS(t *testing.T) {
	rig.Need(t, "python3", "ss")
	bed := rig.NewTestbed(t, 2)
	script := filepath.Join(generate(t, "script", []study.NodeSetting{setting(study.MTU, "hs0", "", "9000")}), "autotune-node.sh")
	server := strings.TrimSpace(onNode(t, bed, "tb2", "ip -4 -br addr show hs0 | grep -oE '[0-9.]{7,}'").Stdout)
	onNode(t, bed, "tb2", `python3 -c "import os, socket, time
s = socket.create_server(('$1', 1191))
os.fork() or time.sleep(600)" >/dev/null 2>&1`, server)
	onNode(t, bed, "tb1", script)
	refused := rig.Must(t, bed.Command("tb1", "bash", "-c", underGPFS, "bash", server, script, "undo"))
	rig.WantText(t, refused.Stderr+refused.Stdout+stateOf(bed, "tb1"), "shut GPFS down", "status 1", server+":1191", "hs0/mtu:9000")
	rig.WantText(t, onNode(t, bed, "tb1", script+" undo").Stdout, "9000 -> 1500")
}

// runTuned loads a profile into the daemon, with folders of the node's own over those that it writes in.
const runTuned = `
mount -t tmpfs none /etc/tuned
mount -t tmpfs none /var/log
cp -r "$1/autotune" /etc/tuned
printf 'daemon = 0\nreapply_sysctl = 0\ndynamic_tuning = 0\n' >/etc/tuned/tuned-main.conf
touch /etc/tuned/active_profile /etc/tuned/profile_mode /etc/tuned/post_loaded_profile
tuned --no-dbus --log /var/log/tuned.log --profile autotune
cat /var/log/tuned.log`

// runNetworkd gives the files to udev and to networkd, which takes a read-only /sys to mean that udev is absent.
const runNetworkd = `
mount -t tmpfs none /etc/systemd/network
cp -r "$1"/. /etc/systemd/network
printf '[Match]\nName=%s\n[Network]\nKeepConfiguration=yes\n' "$2" >/etc/systemd/network/$2.network
[ ! -e "$1/90-autotune-$2.link" ] || udevadm test-builtin net_setup_link /sys/class/net/$2
# No udev runs here, so the rule's command is run by hand.
sed -n 's/.*KERNEL.*RUN+="\(.*\)"$/\1/p' "$1"/*.rules 2>/dev/null | sh
mkdir -p /run/systemd
mount -o remount,bind,ro /sys
/lib/systemd/systemd-networkd &
for _ in $(seq 600); do [ "$(cat /sys/class/net/$2/mtu)" = "$3" ] && break; sleep 0.1; done
kill $!
wait`

func TestConsumersOnNodes(t *testing.T) {
	rig.Need(t, "tuned", "sysctl", "udevadm", "/lib/systemd/systemd-networkd")
	bed := rig.NewTestbed(t, 3)
	t.Run("sysctl", func(t *testing.T) {
		rig.Must(t, bed.Command("tb1", "sysctl", "-p", filepath.Join(generate(t, "sysctl", onTestbed), "90-autotune.conf")))
		rig.WantText(t, stateOf(bed, "tb1"), applied[5:]...)
	})
	t.Run("tuned", func(t *testing.T) {
		log := rig.Must(t, bed.Command("tb2", "unshare", "-m", "sh", "-ec", runTuned, "sh", generate(t, "tuned", onTestbed)))
		if strings.Contains(log.Stdout, "ERROR") {
			t.Error(log)
		}
		rig.WantText(t, stateOf(bed, "tb2"), applied...)
	})
	t.Run("networkd", func(t *testing.T) {
		// veth refuses these, but udev must still read them.
		settings := append([]study.NodeSetting{setting(study.Ring, "hs0", "rx", "4096"), setting(study.Coalesce, "hs0", "rx-usecs", "7"),
			setting(study.Coalesce, "hs0", "adaptive-rx", "off"), setting(study.Channels, "hs0", "combined", "2")}, onTestbed...)
		log := rig.Must(t, bed.Command("tb3", "unshare", "-m", "sh", "-ec", runNetworkd, "sh", generate(t, "networkd", settings), "hs0", "9000"))
		if strings.Contains(log.Stderr, "90-autotune-hs0.link:") {
			t.Errorf("udev complains about a line: %s", log)
		}
		rig.WantText(t, stateOf(bed, "tb3"), applied[0], applied[2], "hs0 \ttx-tcp-segmentation: off", "hs0 \ttx-tcp6-segmentation: off")
	})
}
