package guest

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"autotune/internal/study"
	"autotune/test/rig"
)

func writeSetup(t *testing.T, dir, name, format string) {
	t.Helper()
	rig.Must(t, exec.Command(rig.Binary(t), "setup", name, "--dir", dir, "--format", format, "--output", filepath.Join(dir, format)))
}

func TestNFSOverIPoIBWorksThroughAStudy(t *testing.T) {
	rig.Need(t, "/usr/sbin/rpc.nfsd", "/usr/sbin/mount.nfs")
	s := boot(t, `. "$here/nfs-ipoib.sh"`)

	const original = "datagram 2044 datagram 2044"
	s.want("ipoib.mount", 0)
	s.want("ipoib.study", 0, `ib0 carries the nfs mount "/run/home"`, "the nfs connections that were opened at the larger one are reset", "They travel on ib0")
	s.want("ipoib.trials", 0, "knob:ipoib.mode")
	if trials := s.results["ipoib.trials"].Stdout; !regexp.MustCompile(`(?m)^\d+,\w+,done,.*,connected,`).MatchString(trials) {
		t.Errorf("no trial in connected mode was done:\n%s", trials)
	}
	s.want("ipoib.after", 0, original)
	s.want("ipoib.study", 0, "saves", "loads", "The file server was not changed")
	for _, step := range []string{"ipoib.left", "killed.left"} {
		if left := s.want(step, 0, "data"); strings.Contains(left, "autotune") {
			t.Errorf("%s: the server still has %s", step, left)
		}
	}
	s.want("full", 2, "the nodes' files need")
	s.want("killed.during", 0, "advmss:654")
	s.want("killed.after", 0, original)
	s.want("killed.read", 0)
	s.want("rounds.end", 0)
	rounds, longest := 0, 0
	for line := range strings.Lines(s.results["rounds"].Stdout) {
		var status, seconds int
		if _, err := fmt.Sscan(line, &status, &seconds); err == nil {
			if rounds, longest = rounds+1, max(longest, seconds); status != 0 || seconds > 30 {
				t.Errorf("a write and a read had status %d after %d s", status, seconds)
			}
		}
	}
	if t.Logf("%d rounds of writing and reading, the longest of %d s", rounds, longest); rounds < 5 {
		t.Error("the mount was hardly used")
	}
}

func TestNFSOverEthernetWorksAfterARestore(t *testing.T) {
	rig.Need(t, "/usr/sbin/rpc.nfsd", "/usr/sbin/mount.nfs")
	dir := t.TempDir()
	store(t, dir, "jumbo", setting(study.MTU, "hs0", "", "9000"))
	writeSetup(t, dir, "jumbo", "script")
	s := boot(t, "STUDIES="+dir+`; . "$here/nfs-ethernet.sh"`)

	s.want("apply", 0, "Applied jumbo")
	s.want("mount", 0)
	s.want("restore", 0, "Restored a,b.")
	s.want("read", 0)
	s.want("script.undo", 0, "9000 -> 1500")
	s.want("script.read", 0)
	s.want("unanswered", 1, `the mount "/run/home" gave no answer`)
}
