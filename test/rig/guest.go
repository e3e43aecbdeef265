package rig

import (
	"os/exec"
	"strconv"
	"testing"
	"time"
)

// Guest prepares a shell script to run in a QEMU guest that has the real RDMA stack.
// See rdma-vm/README.md. A boot takes about 10 s, so let one script serve many checks.
func Guest(tb testing.TB, limit time.Duration, script string) *exec.Cmd {
	tb.Helper()
	Slow(tb)
	Need(tb, "qemu-system-x86_64", "busybox", "cpio", "make", "gcc", "xz")
	return exec.Command(Path("test", "rig", "rdma-vm", "vm-run"), "-t", strconv.Itoa(int(limit.Seconds())), script)
}
