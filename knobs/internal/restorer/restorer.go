// Package restorer keeps a process beside the agent that restores the node if the agent is killed or frozen.
//
// The restorer is this same program under another name. It holds one end of a socket: the agent writes to it
// while it lives, and says when the node needs no more care.
package restorer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	socketFile = "restorer.sock"
	// startWait allows for a loaded node, and for a binary on a slow file system.
	startWait = 20 * time.Second

	// silence is how long the agent may say nothing before it counts as frozen.
	silence = 20 * time.Second

	alive, dismissed = '.', 'q'
)

// Restorer is the agent's hold on its restorer.
type Restorer struct{ conn net.Conn }

// Arm starts a restorer for the journal in dir, whose lock the caller holds, and waits until it is ready.
//
// Slurm kills a job's whole control group or, with proctrack/linuxproc, all its descendants. Only systemd can
// start a process outside the former, and only in the first network namespace; an orphan escapes the latter.
func Arm(dir string, firstNamespace bool) (*Restorer, error) {
	socket := filepath.Join(dir, socketFile)
	if err := os.RemoveAll(socket); err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	defer listener.Close()

	// This path holds even if the agent's file has been removed.
	self := fmt.Sprintf("/proc/%d/exe", os.Getpid())
	if firstNamespace {
		r, err := start(listener, "systemd-run", "--quiet", "--collect", "--description=autotune restorer", self, watchMode, dir)
		if err == nil {
			return r, nil
		}
	}
	return start(listener, self, detachMode, dir)
}

func start(listener *net.UnixListener, program string, args ...string) (*Restorer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), startWait)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = "/", []string{}
	if err := errors.Join(cmd.Run(), listener.SetDeadline(time.Now().Add(startWait))); err != nil {
		return nil, err
	}
	conn, err := listener.Accept()
	if err != nil {
		return nil, err
	}
	go reassure(conn)
	return &Restorer{conn}, nil
}

// reassure tells the restorer that the agent still runs, until either end closes the socket.
func reassure(conn net.Conn) {
	for range time.Tick(time.Second) {
		if _, err := conn.Write([]byte{alive}); err != nil {
			return
		}
	}
}

// Dismiss ends the restorer and waits until it is gone.
func (r *Restorer) Dismiss() {
	defer r.conn.Close()
	_ = r.conn.SetDeadline(time.Now().Add(2 * time.Second))
	if _, err := r.conn.Write([]byte{dismissed}); err == nil {
		_, _ = io.Copy(io.Discard, r.conn)
	}
}
