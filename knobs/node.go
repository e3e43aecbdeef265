package knobs

import (
	"context"
	"strings"
	"time"

	"autotune/internal/hostlist"
	"autotune/internal/inventory"
	"autotune/internal/space"
	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/knobs/internal/node/kernel"
	"autotune/knobs/internal/node/lease"
	"autotune/knobs/internal/node/nodeagent"
	"autotune/knobs/internal/tunable/nodeknobs"
	"autotune/runners"
)

// RegisterNode makes an agent serve OfferNode, Busy, Unsettled, Apply, Verify and Restore.
func RegisterNode(agent *runners.Agent) { nodeagent.Register(agent, kernel.Host()) }

// NodeOptions says what a workload's phases travel on, and so where node settings can matter.
type NodeOptions struct {
	// Job has the job knobs, before any are filtered out.
	Job space.Space
	// Messages returns the networks that messages take under a configuration of the job knobs, and none
	// where a library makes its own choice. It is nil if there are no message phases.
	Messages func(space.Config) []inventory.Network
	// IO is the network of the io phases, or nil if there are none.
	IO *inventory.Network
}

// Plan is what the admin must see, and agree to, before a node changes.
type Plan struct {
	// Text is empty if no node would change.
	Text string
	// Questions must each be answered with yes.
	Questions []string
}

// NodeKnobs is the knobs that change the nodes' kernels. Nothing changes before Begin, and all goes back at End.
type NodeKnobs struct{ knobs *nodeknobs.Knobs }

// OfferNode finds out which node knobs every node has. It changes nothing.
func OfferNode(ctx context.Context, cluster *runners.Cluster, inv *inventory.Inventory, options NodeOptions) (*NodeKnobs, error) {
	knobs, err := nodeknobs.Survey(ctx, cluster, inv, nodeknobs.Options(options))
	if err != nil {
		return nil, err
	}
	return &NodeKnobs{knobs}, nil
}

// NodeReference lists every node knob that autotune knows, with its usual values.
func NodeReference() space.Space { return nodeknobs.Reference() }

// Offer returns the knobs. Their conditions may name the fabric knob.
func (n *NodeKnobs) Offer() space.Offer { return n.knobs.Offer() }

// Plan describes what a search of the space would change.
func (n *NodeKnobs) Plan(s space.Space) Plan { return Plan(n.knobs.Plan(s)) }

// Begin leases the nodes if the offer has a node knob. It tries what only a write can show, such as
// connected mode, and returns the offer without what that rules out.
func (n *NodeKnobs) Begin(ctx context.Context, offer space.Offer) (space.Offer, error) {
	return n.knobs.Begin(ctx, offer)
}

// Set gives all the nodes a resolved configuration, or none of them, reads it back and proves the paths.
// became is nil, or the whole configuration as a limit of the fabric changed it.
// A *study.Fault means that only this trial is lost.
func (n *NodeKnobs) Set(ctx context.Context, config space.Config) (became space.Config, err error) {
	return n.knobs.Set(ctx, config)
}

// Held returns an error unless the nodes have kept the last configuration since Set.
func (n *NodeKnobs) Held(ctx context.Context) error { return n.knobs.Held(ctx) }

// End restores the nodes, even after an interrupt. Its error gives the command that fixes each value that is stuck.
func (n *NodeKnobs) End() error { return n.knobs.End() }

// Subset returns a view whose Set and Held cover only the nodes from index from up to to.
// Views of different nodes may be used at once.
func (n *NodeKnobs) Subset(from, to int) *NodeKnobs { return &NodeKnobs{n.knobs.Subset(from, to)} }

// Settings spells a resolved configuration as writes to the kernel, in the order of applying.
func (n *NodeKnobs) Settings(config space.Config) []study.NodeSetting {
	return n.knobs.Settings(config)
}

// Notes returns what the admin should know, in whole sentences. Begin, Set and End add to them.
func (n *NodeKnobs) Notes() []string { return n.knobs.Notes() }

// Busy returns a sentence that names other users' processes that are using the nodes' CPUs, or "".
func Busy(ctx context.Context, cluster *runners.Cluster) (string, error) {
	if cluster.Runner() == "lab" {
		return "", nil
	}
	working, err := lease.Busy(ctx, cluster)
	if err != nil {
		return "", err
	}
	lines := lease.ByHosts(cluster.Hosts(), func(i int) []string { return working[i : i+1] })
	if len(lines) == 0 {
		return "", nil
	}
	return "Other users are computing on the nodes (" + strings.Join(lines, "; ") + ").", nil
}

// Unsettled returns sentences on the nodes that another autotune is changing, or that an interrupted run
// has left changed, or "". It needs no root.
func Unsettled(ctx context.Context, cluster *runners.Cluster) (string, error) {
	sentences, err := lease.Unsettled(ctx, cluster)
	return strings.Join(sentences, " "), err
}

// Exclusive returns an error that names the nodes on which Slurm could start another job, and the remedy.
// until is when the first reservation that keeps jobs out ends, or zero.
func Exclusive(ctx context.Context, cluster *runners.Cluster) (until time.Time, err error) {
	sharing, err := cluster.Sharing(ctx)
	if err != nil {
		return until, err
	}
	for _, node := range sharing {
		if !node.Until.IsZero() && (until.IsZero() || node.Until.Before(until)) {
			until = node.Until
		}
	}
	var shared []string
	for _, group := range hostlist.GroupBy(cluster.Hosts(), func(i int) string { return sharing[i].Why }) {
		shared = append(shared, hostlist.Fold(group.Hosts)+" ("+group.Answer+")")
	}
	if len(shared) > 0 {
		err = usage.Errorf("node settings would reach other Slurm jobs on %s; allocate whole nodes with --exclusive, "+
			"reserve them for yourself, drain them, or use --scope job", strings.Join(shared, ", "))
	}
	return until, err
}
