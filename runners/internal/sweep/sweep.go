// Package sweep ends the processes that a launched job has left on this node.
package sweep

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// Variable marks a job's processes. Open MPI forwards only names that start with OMPI_ to remote ranks;
// the other launchers forward all.
const Variable = "OMPI_AUTOTUNE_JOB"

const (
	politeFor   = time.Second // lets a launcher remove its files and cancel its Slurm step
	giveUpAfter = 5 * time.Second
	lookEvery   = 20 * time.Millisecond
)

// Kill ends each process whose mark starts with prefix, and its descendants. It returns when they are gone.
func Kill(prefix string) error {
	mark := []byte("\x00" + Variable + "=" + prefix)
	seen := map[identity]bool{}
	for start := time.Now(); ; time.Sleep(lookEvery) {
		found, err := find(mark, seen)
		if len(found) == 0 {
			return err
		}
		if time.Since(start) > giveUpAfter {
			return fmt.Errorf("process %d of the job does not end, even when killed; it may be waiting for a file server", found[0].pid)
		}
		for _, p := range found {
			if time.Since(start) > politeFor {
				_ = syscall.Kill(p.pid, syscall.SIGKILL)
			} else if !seen[p] {
				_ = syscall.Kill(p.pid, syscall.SIGTERM)
			}
			seen[p] = true
		}
	}
}

// identity tells a process from a later one with the same ID.
type identity struct {
	pid     int
	started uint64
}

// find also returns those seen before, since an unmarked child has no marked parent once that has ended.
func find(mark []byte, seen map[identity]bool) ([]identity, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	marked := map[int]bool{}
	for _, p := range all {
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID))
		if bytes.HasPrefix(environment, mark[1:]) || bytes.Contains(environment, mark) {
			marked[p.PID] = true
		}
	}
	if len(marked)+len(seen) == 0 {
		return nil, nil
	}

	var found []identity
	children := map[int][]identity{}
	for _, p := range all {
		stat, err := p.Stat()
		if err != nil || stat.State == "Z" {
			continue
		}
		if id := (identity{p.PID, stat.Starttime}); marked[p.PID] || seen[id] {
			found = append(found, id)
		} else {
			children[stat.PPID] = append(children[stat.PPID], id)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found, nil
}
