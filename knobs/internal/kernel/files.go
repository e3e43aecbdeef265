package kernel

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"autotune/internal/study"
)

const (
	cpus              = "/sys/devices/system/cpu"
	interfaces        = "/sys/class/net"
	congestionControl = "net.ipv4.tcp_congestion_control"
	allowedAlgorithms = "tcp_allowed_congestion_control"
)

// filePath returns the file of a cell that lives in /proc or /sys.
func filePath(c Cell) string {
	switch c.Mechanism {
	case study.IPoIBMode:
		return filepath.Join(interfaces, c.Device, "mode")
	case study.IRQAffinity:
		if isQueueMap(c) {
			return filepath.Join(interfaces, c.Device, "queues", c.Part)
		}
		return filepath.Join("/proc/irq", c.Part, "smp_affinity_list")
	case study.Governor:
		return filepath.Join(cpus, c.Part, "cpufreq/scaling_governor")
	case study.IdleLatency:
		return filepath.Join(cpus, c.Part, "disable")
	}
	path := filepath.Join("/proc/sys", strings.ReplaceAll(c.Key, ".", "/"))
	if c.Part != "" {
		return filepath.Join(filepath.Dir(path), c.Part)
	}
	return path
}

func (k Kernel) readFile(path ...string) (string, error) {
	text, err := os.ReadFile(filepath.Join(k.Root, filepath.Join(path...)))
	return strings.Join(strings.Fields(string(text)), " "), err
}

// writeFile ends the value with a newline, without which IPoIB refuses a mode.
func (k Kernel) writeFile(path, value string) error {
	file, err := os.OpenFile(filepath.Join(k.Root, path), os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value + "\n")
	return errors.Join(err, file.Close())
}

// list returns the names below a folder that match a pattern.
func (k Kernel) list(folder, pattern string) []string {
	folder = filepath.Join(k.Root, folder)
	names, _ := filepath.Glob(filepath.Join(folder, pattern)) // the patterns are ours, and well formed
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, folder+"/")
	}
	return names
}

// OwnsMachine reports whether this is the first network namespace, the only one with netdev_max_backlog.
// A node in any other is a guest: the CPUs, interrupts and global sysctls that it sees are its host's.
func (k Kernel) OwnsMachine() bool {
	_, err := k.readFile("/proc/sys/net/core/netdev_max_backlog")
	return err == nil
}
