package scheduler

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"autotune/internal/hostlist"
	"autotune/internal/usage"
)

// CheckExclusive returns an error unless each host that Slurm manages is wholly ours, reserved or drained.
// hostnames has what each host calls itself, since Slurm does not know it by an alias such as n01-ib.
func CheckExclusive(ctx context.Context, hosts, hostnames []string) error {
	inJob := os.Getenv("SLURM_JOB_NODELIST") != ""
	if !inJob && !slurmConfigured() {
		return nil
	}
	nodes, err := show(ctx, "nodes")
	var job record
	var reservations []record
	if err == nil {
		reservations, err = show(ctx, "reservations")
	}
	if err == nil {
		job, err = ownJob(ctx)
	}
	if err != nil {
		if !inJob && ctx.Err() == nil && strings.Contains(err.Error(), "Unable to contact slurm controller") {
			return nil // no job starts while Slurm is down
		}
		return fmt.Errorf("cannot tell whether other jobs may start on the nodes: %w", err)
	}
	ourCPUs, err := jobCPUs(os.Getenv("SLURM_JOB_NODELIST"), os.Getenv("SLURM_JOB_CPUS_PER_NODE"))
	if err != nil {
		return err
	}

	reserved := reservedNodes(reservations, ownNames())
	byName := map[string]record{}
	for _, node := range nodes {
		for _, key := range []string{"NodeAddr", "NodeHostName", "NodeName"} {
			byName[strings.ToLower(node[key])] = node
		}
	}
	var lines []string
	for _, group := range hostlist.GroupBy(hosts, func(i int) string {
		for _, name := range slices.Concat(fullAndShort(hosts[i]), fullAndShort(hostnames[i])) {
			if node, managed := byName[name]; managed && name != "" {
				return whyShared(node, job, ourCPUs[node["NodeName"]], reserved[node["NodeName"]])
			}
		}
		return ""
	}) {
		lines = append(lines, hostlist.Fold(group.Hosts)+" ("+group.Answer+")")
	}
	if len(lines) == 0 {
		return nil
	}
	return usage.Errorf("node settings would reach other Slurm jobs on %s; allocate whole nodes with --exclusive, reserve or drain them, or use --scope job", strings.Join(lines, ", "))
}

func fullAndShort(host string) []string {
	full := strings.ToLower(host)
	short, _, _ := strings.Cut(full, ".")
	return []string{full, short}
}

func ownNames() []string {
	names := []string{os.Getenv("USER"), os.Getenv("SUDO_USER")} // a static binary cannot ask LDAP
	if own, err := user.Current(); err == nil {
		names = append(names, own.Username)
	}
	return names
}

// reservedNodes reads the reservations themselves, since a node's state shows a new one late.
// It leaves out those of single cores, and those that name only other users.
func reservedNodes(reservations []record, ownNames []string) map[string]bool {
	reserved := map[string]bool{}
	for _, r := range reservations {
		ours := r["Users"] == "(null)" || strings.Contains(r["Flags"], "MAINT") ||
			slices.ContainsFunc(strings.Split(r["Users"], ","), func(name string) bool { return slices.Contains(ownNames, name) })
		if !ours || r["State"] != "ACTIVE" || r["CoreIDs"] != "" {
			continue
		}
		hosts, _ := hostlist.Expand(r["Nodes"]) // one of licences alone has none
		for _, host := range hosts {
			reserved[host] = true
		}
	}
	return reserved
}

// whyShared is empty for a node on which no other job runs or can start.
func whyShared(node, job record, ourCPUs int, reserved bool) string {
	allocated, _ := strconv.Atoi(node["CPUAlloc"])
	usable, err := strconv.Atoi(node["CPUEfctv"]) // all but the specialised cores; from Slurm 22.05
	if err != nil {
		usable, _ = strconv.Atoi(node["CPUTot"])
	}
	closed := reserved || strings.Contains(node["State"], "DRAIN")
	switch {
	case allocated > ourCPUs:
		return "another job is running there"
	case closed:
		return ""
	case ourCPUs == 0:
		return "not allocated to us, reserved for us or drained"
	case ourCPUs < usable:
		return fmt.Sprintf("this job has %d of %d CPUs", ourCPUs, usable)
	case job["OverSubscribe"] == "YES":
		return "this job may be oversubscribed"
	}
	return ""
}

// jobCPUs pairs a node list with counts such as "72(x2),36".
func jobCPUs(list, counts string) (map[string]int, error) {
	cpus := map[string]int{}
	if list == "" {
		return cpus, nil
	}
	hosts, err := hostlist.Expand(list)
	if err != nil {
		return nil, err
	}
	for word := range strings.SplitSeq(counts, ",") {
		count, repeats := 0, 1
		_, _ = fmt.Sscanf(word, "%d(x%d)", &count, &repeats) // the second number is optional
		for ; repeats > 0 && len(hosts) > 0; repeats-- {
			cpus[hosts[0]], hosts = count, hosts[1:]
		}
	}
	return cpus, nil
}
