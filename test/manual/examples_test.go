package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"autotune/test/rig"
)

// The examples run as written, but that a reader's nodes become the testbed's, and a study is cut to a few trials.
var adaptations = []struct {
	written *regexp.Regexp
	run     string
}{
	{regexp.MustCompile(`n\[01-02\]|n\[01-08\]|n\[01-16\]`), "tb[1-2]"},
	{regexp.MustCompile(`n\[01-64\]`), "tb[1-4]"},
	{regexp.MustCompile(`\bn0(\d)\b`), "tb$1"},
	{regexp.MustCompile(` --trials \d+`), ""},
	{regexp.MustCompile(`\bsbatch `), "sbatch --wait "},
	{regexp.MustCompile(`(?m)^go run \./cmd/autotune`), "autotune"},
	// test/packages installs autotune, and this is one of the tests.
	{regexp.MustCompile(`(?m)^.*\bgo (install|test|run \./test/run)\b.*$`), ""},
}

// shortening is the autotune on the reader's PATH. It adds $SHORT to a command that starts a study.
const shortening = `#!/bin/sh
case $1 in -*) set -- $SHORT "$@" ;; esac
exec "$BINARY" "$@"
`

// reader types the manual's commands on the head node of a testbed.
type reader struct {
	bed *rig.Testbed
	bin string
}

func newReader(t *testing.T) reader {
	rig.Need(t, "mpirun", "mpicc", "sudo")
	r := reader{rig.NewTestbed(t, 4), t.TempDir()}
	knobFile := regexp.MustCompile("(?ms)^```yaml\n(.*?)^```").FindStringSubmatch(text(t, rig.Path("docs", "jobs.md")))[1]
	for path, content := range map[string]string{
		filepath.Join(r.bin, "autotune"):        shortening,
		filepath.Join(r.bed.Dir, "solver.yaml"): knobFile,
		filepath.Join(r.bed.Dir, "job.sh"):      "#!/bin/sh\nmpirun -H tb1,tb2 ./app\n",
		filepath.Join(r.bed.Dir, "run.sh"):      "#!/bin/sh\n[ \"$SOLVER\" = amg ] && echo Time = 1 || echo Time = 2\n",
	} {
		if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	r.sh(t, "tb0", `ln -s "$0" examples; mpicc -O2 -o app examples/gather.c; mkdir bundle; ln -s /sys bundle/sys`, rig.Path("examples"))
	return r
}

func (r reader) sh(t *testing.T, node, script string, args ...string) string {
	t.Helper()
	return rig.Must(t, r.bed.Command(node, append([]string{"sh", "-ec", script}, args...)...)).Stdout
}

// follow runs blocks of shell in turn, and looks in their output. short is the flags that shorten their studies.
func (r reader) follow(t *testing.T, blocks []string, short string, wanted ...string) {
	t.Helper()
	var output string
	for _, block := range blocks {
		t.Run(fmt.Sprintf("%.40s", block), func(t *testing.T) { output += r.run(t, block, short) })
	}
	rig.WantText(t, output, wanted...)
}

// run agrees to every question.
func (r reader) run(t *testing.T, block, short string) string {
	for _, a := range adaptations {
		block = a.written.ReplaceAllString(block, a.run)
	}
	cmd := r.bed.Command("tb0", "env", "PATH="+r.bin+":"+os.Getenv("PATH"), "BINARY="+rig.Binary(t), "SHORT="+short, "bash", "-exc", block)
	cmd.Stdin = strings.NewReader(strings.Repeat("y\n", 10000))
	return rig.Must(t, cmd).Stdout
}

// startFromSmallPackets gives the admin's study a gain that no load hides: with the offloads off, as on IPoIB,
// a small MTU costs several times over. The rails must stay the fast networks, or storage would not go there.
func (r reader) startFromSmallPackets(t *testing.T) {
	for _, node := range []string{"tb1", "tb2", "tb3", "tb4"} {
		r.sh(t, node, `for d in hs0 hs1; do ip link set $d mtu 600; ethtool -K $d tso off gso off; done
			tc qdisc change dev eth0 root tbf rate 20mbit burst 128kb latency 20ms`)
	}
}

func TestTheManualsCommandsRun(t *testing.T) {
	r := newReader(t)
	page := func(name string) []string { return shellBlocks(t, rig.Path("docs", name)) }
	r.follow(t, shellBlocks(t, rig.Path("README.md")), "--trials 1 --only fabric", "This is a lab result", "Study mine")
	r.sh(t, "tb0", "rm -r autotune-results")
	r.follow(t, page("check.md"), "", "hs1")
	r.follow(t, page("questions.md"), "--trials 2", "by rail count", "stops scaling", "wait=poll", "the same pattern alone")
	r.follow(t, page("profile.md"), "--trials 1 --only fabric", "Wrote app.yaml", "app.yaml on 2 nodes")

	r.bed.StartSlurm()
	r.follow(t, page("jobs.md"), "--trials 1", "Study mine", "Submitted batch job", "./run.sh")

	r.startFromSmallPackets(t)
	r.sh(t, "tb0", "scontrol update 'NodeName=tb[1-2]' State=DRAIN Reason=tuning")
	before := r.bed.State()
	r.follow(t, page("admin.md"), "--trials 20 --seed 1 --engine tcp --only mtu",
		"Study jumbo", "Improved:", "Applied jumbo to tb[1-4].", "autotune-node.service", "Restored tb[1-4].")
	if r.bed.State() != before {
		t.Error("the admin's commands left a node changed")
	}
	r.follow(t, page("setup.md"), "", "tuned.conf")
	r.follow(t, page("results.md"), "", "# Study mine", "What else differed")
}
