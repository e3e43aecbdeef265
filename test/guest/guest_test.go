// Package guest tests node changes in the QEMU guest, against the kernel's NFS, its network drivers and a real boot.
package guest

import (
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"autotune/internal/study"
	"autotune/results"
	"autotune/test/rig"
)

// steps has the result of each step of a script, by its name.
type steps struct {
	t       *testing.T
	results map[string]rig.Result
}

var stepHeader = regexp.MustCompile(`(?m)^=== (\S+) (\d+)\n`)

// boot runs a script of this folder, after steps.sh. wrapper, if any, is a command that starts the guest in its turn.
func boot(t *testing.T, script string, wrapper ...string) steps {
	t.Helper()
	cmd := rig.Guest(t, 15*time.Minute+time.Duration(*faultCount)*2*time.Minute, "BINARY="+rig.Binary(t)+"; . ./steps.sh; "+script)
	argv := append(wrapper, cmd.Args...)
	result := rig.Must(t, exec.Command(argv[0], argv[1:]...))
	output := result.Stdout
	t.Cleanup(func() {
		if t.Failed() || testing.Verbose() {
			t.Log(result)
		}
	})
	s, bodies := steps{t, map[string]rig.Result{}}, stepHeader.Split(output, -1)
	for i, header := range stepHeader.FindAllStringSubmatch(output, -1) {
		status, _ := strconv.Atoi(header[2])
		s.results[header[1]] = rig.Result{Status: status, Stdout: bodies[i+1]}
	}
	return s
}

// want checks a step's status, and that its output has each phrase. It returns the output with single spaces.
func (s steps) want(name string, status int, phrases ...string) string {
	s.t.Helper()
	result, ran := s.results[name]
	if !ran || result.Status != status {
		s.t.Errorf("step %s: want status %d, got %d (ran: %t)", name, status, result.Status, ran)
	}
	output := strings.Join(strings.Fields(result.Stdout), " ")
	rig.WantText(s.t, output, phrases...)
	return output
}

// store keeps a confirmed study in a results folder.
func store(t *testing.T, dir, name string, settings ...study.NodeSetting) {
	t.Helper()
	s := &study.Study{Name: name, NodeSettings: settings, Site: study.Site{Runner: "ssh", Hosts: []string{"a", "b"}}}
	s.Conclusion.Verdict = study.Improved
	kept, err := results.Create(dir, s)
	if err != nil {
		t.Fatal(err)
	}
	if err := kept.Close(); err != nil {
		t.Fatal(err)
	}
}

func setting(mechanism study.Mechanism, device, key, value string) study.NodeSetting {
	return study.NodeSetting{Knob: "knob", Mechanism: mechanism, Device: device, Key: key, Value: value, IPoIB: strings.HasPrefix(device, "ib")}
}
