package netfs

import (
	"fmt"
	"os"
	"slices"

	"github.com/prometheus/procfs"
)

// Refit deals with the connections that invite larger packets than their interface now takes. Nothing tells a peer on
// the same subnet that an MTU has gone down, so it would resend them for ever.
//
// Storage connections are reset, and failures names those that could not be. Any other may be a running job's,
// and is left alone: cautions names its interface.
func Refit(mtus map[string]int) (cautions, failures []string) {
	connections, err := Connections()
	if err != nil {
		return []string{fmt.Sprintf("the TCP connections could not be checked against the MTU (%v)", err)}, nil
	}
	connections = slices.DeleteFunc(connections, func(c Connection) bool {
		for device, mtu := range mtus {
			if c.invites > mtu && c.Device() == device {
				return false
			}
		}
		return true
	})
	if len(connections) == 0 {
		return nil, nil
	}
	mounts, own := Mounts(), ownSockets()
	for _, c := range connections {
		if c.IsStorage(mounts) {
			if err := c.Reset(); err != nil {
				failures = append(failures, fmt.Sprintf("the connection to storage server %s was opened at a larger MTU, and may hang, but could not be reset (%v); "+
					"mount its file system again", c.Remote, err))
			}
		} else if !own[fmt.Sprintf("socket:[%d]", c.inode)] {
			cautions = append(cautions, fmt.Sprintf("some TCP connections on %s were opened at a larger MTU, and stall if their other end still has that; "+
				"`ss -ti` shows them by their advmss, and `ss -K` resets them", c.Device()))
		}
	}
	slices.Sort(cautions)
	return slices.Compact(cautions), failures
}

// ownSockets returns the open files of this process and of those that started it, such as its sshd. They end with the run.
func ownSockets() map[string]bool {
	own := map[string]bool{}
	for pid := os.Getpid(); pid > 1; {
		process, err := procfs.NewProc(pid)
		if err != nil {
			break
		}
		files, _ := process.FileDescriptorTargets()
		for _, file := range files {
			own[file] = true
		}
		stat, _ := process.Stat()
		pid = stat.PPID
	}
	return own
}
