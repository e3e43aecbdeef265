package rig

import (
	"os/exec"
	"strconv"
	"testing"
	"time"
)

// GuestPair prepares a shell script to run on n1, which two Soft-RoCE rails join to a second guest, n2.
// See rdma-vm/pair-run. The boots take about 20 s, and each MPI job several more.
func GuestPair(tb testing.TB, limit time.Duration, script string) *exec.Cmd {
	tb.Helper()
	Slow(tb)
	Need(tb, "qemu-system-x86_64", "busybox", "cpio", "make", "gcc", "xz", "ssh", "/usr/sbin/sshd", "rdma")
	return exec.Command(Path("test", "rig", "rdma-vm", "pair-run"), strconv.Itoa(int(limit.Seconds())), script)
}
