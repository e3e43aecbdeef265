package runners_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"autotune/internal/usage"
	"autotune/runners"
)

var local = runners.Options{Runner: "local"}

func TestBigPayloadComesBackWhole(t *testing.T) {
	payload := make([]byte, 3<<20)
	rand.Read(payload)
	got, err := echo.Call(t.Context(), open(t, local).Nodes()[0], payload)
	if err != nil || !bytes.Equal(got, payload) {
		t.Errorf("%d of %d bytes, %v", len(got), len(payload), err)
	}
}

func TestCallsOverlapAndCancelReachesTheHandler(t *testing.T) {
	node, flag := open(t, local).Nodes()[0], filepath.Join(t.TempDir(), "running")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := block.Call(ctx, node, flag)
		ended <- err
	}()
	eventually(t, "the handler starts", func() bool { return exists(flag) })
	if _, err := echo.Call(t.Context(), node, nil); err != nil {
		t.Fatal(err)
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v; want context.Canceled", err)
	}
	eventually(t, "the handler ends", func() bool { return !exists(flag) })
}

func TestEachKeepsResultsAndGroupsErrors(t *testing.T) {
	c := open(t, runners.Options{Runner: "ssh", Hosts: []string{"n1", "n2", "n3", "n4"}, RSH: standIn(t, "")})
	scripts := []string{"echo no disk on n1; false", "echo no disk on n2; false", "echo fine", "echo other; false"}
	got, err := shell.Each(t.Context(), c, func(i int) string { return scripts[i] })
	if want := "n[1-2]: no disk on n[1-2]\nn4: other"; err == nil || err.Error() != want || got[2] != "fine" {
		t.Errorf("got %q, %v; want the third result and %q", got, err, want)
	}
}

func TestAgentRunsExitFunctionsOnEveryEnd(t *testing.T) {
	for _, signal := range []syscall.Signal{0, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
		c, flag := open(t, local), filepath.Join(t.TempDir(), "left")
		node := c.Nodes()[0]
		if _, err := leave.Call(t.Context(), node, flag); err != nil {
			t.Fatal(err)
		}
		if signal == 0 {
			_ = c.Close()
		} else {
			signalAgent(t, node, signal)
			eventually(t, "the node is lost", func() bool { return isLost(t, node) })
		}
		if !exists(flag) {
			t.Errorf("no exit function ran after signal %d", signal)
		}
	}
}

func isLost(t *testing.T, node *runners.Node) bool {
	_, err := pid.Call(t.Context(), node, struct{}{})
	return errors.Is(err, runners.ErrNodeLost)
}

func signalAgent(t *testing.T, node *runners.Node, signal syscall.Signal) int {
	t.Helper()
	id, err := pid.Call(t.Context(), node, struct{}{})
	if err == nil {
		err = syscall.Kill(id, signal)
	}
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func TestHungNodeIsLostAndTheOthersGoOn(t *testing.T) {
	t.Setenv("AUTOTUNE_NODE_TIMEOUT", "3s")
	c := open(t, runners.Options{Runner: "ssh", Hosts: []string{"n1", "n2"}, RSH: standIn(t, "")})
	hung := signalAgent(t, c.Nodes()[1], syscall.SIGSTOP)
	got, err := shell.Each(t.Context(), c, same("echo up"))
	if !errors.Is(err, runners.ErrNodeLost) || !strings.HasPrefix(err.Error(), "n2: node lost: no heartbeat") || got[0] != "up" {
		t.Errorf("got %q, %v", got, err)
	}
	if err := c.Close(); err != nil {
		t.Error(err)
	}
	eventually(t, "the hung agent is ended", func() bool { return !running(hung) })
}

func TestOpenRefusesBadOptions(t *testing.T) {
	t.Setenv("SLURM_JOB_NODELIST", "")
	one := []string{"n1"}
	for want, options := range map[string]runners.Options{
		`did you mean "slurm"`: {Runner: "slrum"},
		"has no hosts":         {Runner: "ssh"},
		"not a host name":      {Runner: "ssh", Hosts: []string{"-V"}},
		"is relative":          {Runner: "ssh", Hosts: one, RemoteDir: "tmp"},
		"--rsh: cannot run":    {Runner: "ssh", Hosts: one, RSH: filepath.Join(os.TempDir(), "no-such-rsh")},
		"only inside a job":    {Runner: "slurm", Hosts: one},
	} {
		if _, err := runners.Open(t.Context(), options); !usage.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v; want a usage error with %q", options, err, want)
		}
	}
}
