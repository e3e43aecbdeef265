package runners_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"autotune/runners"
	"autotune/test/rig"
)

// standIn returns a program for RSH whose hosts are all this machine. It runs prelude at each login.
func standIn(t *testing.T, prelude string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rsh")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+prelude+"\nexec sh -c \"$2\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// hiding returns a stand-in whose hosts lack this binary, and run setup as root of a mount namespace.
func hiding(t *testing.T, setup string) string {
	t.Helper()
	rig.Need(t, "unshare")
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	inner := standIn(t, fmt.Sprintf("mount --bind /dev/null %q || exit\n%s", binary, setup))
	return standIn(t, fmt.Sprintf(`exec unshare -rm %q "$@"`, inner))
}

func TestBinaryIsSentOnceToASharedFolder(t *testing.T) {
	dir, tools := filepath.Join(t.TempDir(), "it's a $(folder)"), t.TempDir()
	counting := fmt.Sprintf("#!/bin/sh\necho >>%s/sends\nPATH=${PATH#*:} exec head \"$@\"\n", tools)
	if err := os.WriteFile(filepath.Join(tools, "head"), []byte(counting), 0o700); err != nil {
		t.Fatal(err)
	}
	options := runners.Options{Runner: "ssh", Hosts: []string{"n1", "n2", "n3"}, RemoteDir: dir, RSH: hiding(t, "PATH="+tools+":$PATH")}
	for range 2 {
		got, err := shell.Each(t.Context(), open(t, options), same(`e=$(readlink /proc/$PPID/exe); echo "$e" $(stat -c %a "${e%/*}")`))
		if err != nil || !strings.HasPrefix(got[2], dir) || !strings.HasSuffix(got[2], " 700") {
			t.Fatalf("the agents run from %q, %v; want a private folder in %s", got, err, dir)
		}
	}
	if sends, _ := os.ReadFile(filepath.Join(tools, "sends")); len(sends) != 1 {
		t.Errorf("sent %d times; want once", len(sends))
	}
}

func TestLoginsThatWork(t *testing.T) {
	rig.Need(t, "tcsh")
	for name, rsh := range map[string]string{
		"chatty":          standIn(t, `head -c 100000 /dev/zero; echo Welcome >&2; (while sleep 0.01; do printf tick || exit; done) & printf 'no newline'`),
		"csh":             standIn(t, `exec tcsh -f -c "$2"`),
		"noexec /var/tmp": hiding(t, "mount -t tmpfs -o noexec none /var/tmp && mount -t tmpfs none /tmp || exit"),
	} {
		c := open(t, runners.Options{Runner: "ssh", Hosts: []string{"n1"}, RSH: rsh})
		if got, err := shell.Call(t.Context(), c.Nodes()[0], "sleep 0.1; echo up"); got != "up" {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestLoginsThatFailSayWhy(t *testing.T) {
	dir := t.TempDir()
	for want, options := range map[string]runners.Options{
		"n[1-2]: connect to n[1-2]: refused":  {RSH: standIn(t, `echo "connect to $1: refused" >&2; exit 255`)},
		"This account is not available":       {RSH: standIn(t, `echo This account is not available; exit 1`)},
		"is mounted noexec; name one with":    {RSH: hiding(t, "mount -t tmpfs -o noexec none "+dir)},
		"which may be full":                   {RSH: hiding(t, "mount -t tmpfs -o size=64k none "+dir)},
		"is someone else's":                   {RSH: hiding(t, "mount -t tmpfs none "+dir+"; ln -s . "+dir+"/autotune-0")},
		"it is Linux ppc64le":                 {RSH: hiding(t, "mount -t tmpfs none "+dir+"; cd "+dir+"; echo echo Linux ppc64le >uname; chmod +x uname; PATH=$PWD:$PATH")},
		"/missing is not an executable file ": {RSH: standIn(t, ""), RemoteBinary: dir + "/missing"},
	} {
		options.Runner, options.Hosts, options.RemoteDir = "ssh", []string{"n1", "n2"}, dir
		if _, err := runners.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v; want one line with %q", err, want)
		}
	}
}

func TestLoginThatHangsIsGivenUp(t *testing.T) {
	t.Setenv("AUTOTUNE_NODE_TIMEOUT", "1s")
	_, err := runners.Open(t.Context(), runners.Options{Runner: "ssh", Hosts: []string{"n1"}, RSH: standIn(t, "sleep 300")})
	if err == nil || !strings.Contains(err.Error(), "n1: no answer within 2s") {
		t.Errorf("got %v", err)
	}
}

func TestSkipUnreachable(t *testing.T) {
	options := runners.Options{Runner: "ssh", Hosts: []string{"n1", "n2", "n3"}, RSH: standIn(t, `[ $1 != n2 ] || { echo down >&2; exit 255; }`)}
	if _, err := runners.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), "n2: down\nAdd --skip-unreachable") {
		t.Errorf("got %v", err)
	}
	options.SkipUnreachable = true
	c := open(t, options)
	if got := fmt.Sprint(c.Hosts(), c.Notes()); got != "[n1 n3] [Skipped n2: down]" {
		t.Errorf("got %s", got)
	}
}

func TestADroppedLoginIsTriedAgain(t *testing.T) {
	dir := t.TempDir()
	dropsOnce := `! mkdir ` + dir + `/$1 2>/dev/null || { echo kex_exchange_identification: Connection closed by remote host >&2; exit 255; }`
	if c := open(t, runners.Options{Runner: "ssh", Hosts: []string{"n1", "n2"}, RSH: standIn(t, dropsOnce)}); len(c.Hosts()) != 2 {
		t.Errorf("reached %v", c.Hosts())
	}
	refuses := `echo >>` + dir + `/tries; echo 'Permission denied (publickey)' >&2; exit 255`
	_, err := runners.Open(t.Context(), runners.Options{Runner: "ssh", Hosts: []string{"n1"}, RSH: standIn(t, refuses)})
	if tries, _ := os.ReadFile(dir + "/tries"); err == nil || len(tries) != 1 {
		t.Errorf("a refused login was tried %d times: %v", len(tries), err)
	}
}

// withTools returns a stand-in whose hosts have the given shell scripts first on their PATH.
func withTools(t *testing.T, scripts map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return standIn(t, "PATH="+dir+":$PATH")
}

func TestRootRunsALocalCopyOfABinaryOnNFS(t *testing.T) {
	dir := t.TempDir()
	rsh := withTools(t, map[string]string{"sudo": `shift 2; exec "$@"`, "stat": `[ "$1" != -f ] || exec echo nfs; PATH=${PATH#*:} exec stat "$@"`})
	for sudo, copied := range map[bool]bool{false: false, true: true} {
		c := open(t, runners.Options{Runner: "ssh", Hosts: []string{"n1"}, RSH: rsh, RemoteDir: dir, Sudo: sudo})
		if got, err := shell.Call(t.Context(), c.Nodes()[0], "readlink /proc/$PPID/exe"); err != nil || strings.HasPrefix(got, dir) != copied {
			t.Errorf("with sudo %t, the agent runs from %q, %v", sudo, got, err)
		}
	}
}

func TestTheAdviceFitsWhatSudoSaid(t *testing.T) {
	for said, want := range map[string]string{
		"sudo: a password is required":                              "NOPASSWD",
		"sudo: unable to execute /home/autotune: Permission denied": "--remote-binary",
	} {
		rsh := withTools(t, map[string]string{"sudo": "echo " + said + " >&2; exit 1"})
		_, err := runners.Open(t.Context(), runners.Options{Runner: "ssh", Hosts: []string{"n1"}, RSH: rsh, RemoteDir: t.TempDir(), Sudo: true})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", said, err)
		}
	}
}
