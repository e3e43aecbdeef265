package runners_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"autotune/runners"
	"autotune/test/rig"
)

const modeController = "controller"

// plan is the work of a controller in a process of its own, which a test can kill, or run on a testbed or as another user.
type plan struct {
	Options runners.Options
	// Script runs on each node. Job is launched next, with $RSH and $PUT set. Script runs again if that is interrupted.
	Script, Job string
}

func control(text string) (err error) {
	var p plan
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	c, err := runners.Open(ctx, p.Options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	survey := func() error {
		answers, err := shell.Each(context.Background(), c, same(p.Script))
		fmt.Println(strings.Join(slices.Concat(c.Notes(), answers), "\n"))
		return err
	}
	if err := survey(); err != nil || p.Job == "" {
		return err
	}
	path, err := c.Put(ctx, "tool", nil)
	if err != nil {
		return err
	}
	job := runners.Job{Argv: []string{"sh", "-c", p.Job}, Env: []string{"RSH=" + strings.Join(c.RemoteShell(), " "), "PUT=" + path}, Stdout: os.Stdout, Stderr: os.Stderr}
	if _, err = c.Launch(ctx, job); ctx.Err() != nil {
		return survey()
	}
	return err
}

func (p plan) argv(binary string) []string {
	text, _ := json.Marshal(p)
	return []string{binary, modeController, string(text)}
}

// publicCopy returns a copy of this binary that any user can run. Its path also tells its processes from others.
func publicCopy(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "autotune-copy-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	rig.Must(t, exec.Command("sh", "-c", `chmod 755 "$1" && install -m 755 "$0" "$1/controller"`, os.Args[0], dir))
	return filepath.Join(dir, "controller")
}

// unprivileged prepares argv for a user other than root, in the program's folder.
func unprivileged(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.SysProcAttr = filepath.Dir(argv[0]), &syscall.SysProcAttr{}
	cmd.Env = append(cmd.Environ(), "HOME="+cmd.Dir)
	if os.Geteuid() == 0 {
		const nobody = 65534
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// runningFrom lists the processes whose command line names something in dir.
func runningFrom(dir string) (lines []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); strings.Contains(string(line), dir) {
			lines = append(lines, string(line))
		}
	}
	return lines
}

// background is a controller that leads a process group, as one typed at a terminal does.
type background struct {
	*exec.Cmd
	out *bufio.Reader
}

func startBackground(t *testing.T, cmd *exec.Cmd) background {
	t.Helper()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	out, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return background{cmd, bufio.NewReader(out)}
}

// await reads until each text has been printed, and returns what it read.
func (b background) await(t *testing.T, texts ...string) (printed string) {
	t.Helper()
	for _, text := range texts {
		for !strings.Contains(printed, text) {
			line, err := b.out.ReadString('\n')
			if printed += line; err != nil {
				t.Fatalf("the controller ended without printing %q:\n%s", text, printed)
			}
		}
	}
	return printed
}

// end signals the whole group, and returns the rest of the output.
func (b background) end(t *testing.T, signal syscall.Signal) string {
	t.Helper()
	if err := syscall.Kill(-b.Process.Pid, signal); err != nil {
		t.Fatal(err)
	}
	rest, _ := io.ReadAll(b.out)
	return string(rest)
}

func buildRing(t *testing.T, dir string) string {
	t.Helper()
	rig.Need(t, "mpirun.openmpi", "mpicc.openmpi")
	ring := filepath.Join(dir, "ring")
	rig.Must(t, exec.Command("mpicc.openmpi", "-o", ring, "testdata/ring.c"))
	return ring
}
