package kernel

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"autotune/internal/study"
)

// interrupts lists a device's. A vector that the driver has not requested has no affinity.
func (k Kernel) interrupts(device string) []string {
	vectors := k.list(filepath.Join(interfaces, device, "device/msi_irqs"), "*")
	return slices.DeleteFunc(vectors, func(irq string) bool { return len(k.list("/proc/irq", irq)) == 0 })
}

func isQueueMap(c Cell) bool { return strings.Contains(c.Part, "/") }

// steeringCells returns what steers a device's packets to CPUs, which a driver may reset when it restarts its queues:
// the queues' RPS and XPS maps, and the interrupts' affinities unless those are someone else's to move.
func (k Kernel) steeringCells(device string) []Cell {
	parts := k.list(filepath.Join(interfaces, device, "queues"), "[rt]x-*/[rx]ps_cpus")
	if k.OwnsMachine() && !k.irqbalanceRuns() {
		parts = append(parts, k.interrupts(device)...)
	}
	var cells []Cell
	for _, part := range parts {
		c := Cell{Mechanism: study.IRQAffinity, Device: device, Part: part}
		if _, err := k.readSteering(c); err == nil { // a device with one queue shows an XPS map that cannot be read
			cells = append(cells, c)
		}
	}
	return cells
}

// Disturbs reports whether writing c may restart the queues of the device that other steers, and so reset it.
func (c Cell) Disturbs(other Cell) bool {
	return c.restartsQueues() && c.Device == other.Device && other.Mechanism == study.IRQAffinity
}

func (c Cell) restartsQueues() bool {
	return c.Device != "" && c.Mechanism != study.IRQAffinity && c.Mechanism != study.TxQueue
}

// Disturbed returns the cells that any of these disturbs. Unlike followers, they are put back at once.
func (k Kernel) Disturbed(cells []Cell) []Cell {
	var disturbed []Cell
	seen := map[string]bool{}
	for _, c := range cells {
		if c.restartsQueues() && !seen[c.Device] {
			seen[c.Device] = true
			disturbed = append(disturbed, k.steeringCells(c.Device)...)
		}
	}
	return disturbed
}

// readSteering takes an interrupt that the device has given up as gone, since another device may now have its number.
func (k Kernel) readSteering(c Cell) (string, error) {
	if !isQueueMap(c) && len(k.list(filepath.Join(interfaces, c.Device, "device/msi_irqs"), c.Part)) == 0 {
		return "", fs.ErrNotExist
	}
	return k.readFile(filePath(c))
}

func (k Kernel) refuseIRQs(device string) error {
	if node, _ := k.readFile(interfaces, device, "device/numa_node"); node == "" || node == "-1" || len(k.list("/sys/devices/system/node", "node[0-9]*")) < 2 {
		return errors.New("every CPU is as near to the adapter as any other")
	}
	if k.irqbalanceRuns() {
		return errors.New("irqbalance is running and would move the interrupts again; stop it first")
	}
	return nil
}

func (k Kernel) irqbalanceRuns() bool {
	return slices.ContainsFunc(k.list("/proc", "[0-9]*"), func(pid string) bool {
		name, _ := k.readFile("/proc", pid, "comm")
		return name == "irqbalance"
	})
}
