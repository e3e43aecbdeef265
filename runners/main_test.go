package runners_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"autotune/runners"
)

const (
	echo  runners.Method[[]byte, []byte]   = "test.echo"
	shell runners.Method[string, string]   = "test.shell"
	pid   runners.Method[struct{}, int]    = "test.pid"
	leave runners.Method[string, struct{}] = "test.leave" // creates a file when the agent exits
	block runners.Method[string, struct{}] = "test.block" // creates a file, and removes it when cancelled
)

func register(a *runners.Agent) {
	echo.Handle(a, func(_ context.Context, payload []byte) ([]byte, error) { return payload, nil })
	pid.Handle(a, func(context.Context, struct{}) (int, error) { return os.Getpid(), nil })
	shell.Handle(a, func(ctx context.Context, script string) (string, error) {
		out, err := exec.CommandContext(ctx, "/bin/sh", "-c", script).CombinedOutput()
		if err != nil {
			return "", errors.New(string(bytes.TrimSpace(out)))
		}
		return string(bytes.TrimSpace(out)), nil
	})
	leave.Handle(a, func(_ context.Context, path string) (struct{}, error) {
		a.OnExit(func() { _ = os.WriteFile(path, nil, 0o644) })
		return struct{}{}, nil
	})
	block.Handle(a, func(ctx context.Context, path string) (struct{}, error) {
		err := os.WriteFile(path, nil, 0o644)
		<-ctx.Done()
		return struct{}{}, errors.Join(err, os.Remove(path))
	})
}

func TestMain(m *testing.M) {
	if status, handled := runners.Serve(os.Args[1:], register); handled {
		os.Exit(status)
	}
	if len(os.Args) == 3 && os.Args[1] == modeController {
		if err := control(os.Args[2]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func open(t *testing.T, options runners.Options) *runners.Cluster {
	t.Helper()
	c, err := runners.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("Close: %v", err)
		}
	})
	return c
}

func same[T any](request T) func(int) T { return func(int) T { return request } }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func running(pid int) bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return len(line) > 0
}
