package fleet

import (
	"context"
	"errors"
	"slices"

	"autotune/cmd/autotune/internal/target"
	"autotune/cmd/autotune/internal/terminal"
	"autotune/internal/doc"
	"autotune/internal/hostlist"
	"autotune/internal/show"
	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/knobs"
)

// verification is what verify prints.
type verification struct {
	Format   int             `json:"format"`
	Study    string          `json:"study"`
	Drift    bool            `json:"drift"`
	Settings []knobs.Reading `json:"settings"`
	Notes    []string        `json:"notes"`
	Next     []doc.Step      `json:"next"`
}

// Verify prints the expected and the found value of each of a study's node settings, and reports whether any differ.
func Verify(ctx context.Context, t *terminal.Terminal, flags target.Flags, s target.Stored, selection Selection) (drift bool, err error) {
	if s, err = selection.Of(s); err != nil {
		return false, err
	}
	nodes, err := flags.NodesOf(s)
	if err != nil {
		return false, err
	}
	var readings []knobs.Reading
	notes := []string{nothingToSet(s)}
	if notes[0] == "" {
		reader := nodes
		reader.Sudo = flags.Reach.Sudo // reading needs no root, even if the study did
		if readings, notes, err = read(ctx, reader, s); err != nil {
			return false, err
		}
	}
	v := verification{Format: show.JSONFormat, Study: s.Name, Settings: list(readings), Notes: list(notes), Next: []doc.Step{}}
	if hosts := drifted(readings); len(hosts) > 0 {
		v.Drift = true
		v.Next = []doc.Step{{Why: "Set the expected values", Command: target.Command("apply", s.Name, s.Dir, append(selection.args(), target.Args(nodes, hosts)...)...)}}
	}
	return v.Drift, terminal.Result(t, v, doc.Section{Table: table(readings), Text: v.Notes}, doc.Section{Steps: v.Next})
}

func read(ctx context.Context, nodes study.Nodes, s target.Stored) (readings []knobs.Reading, notes []string, err error) {
	if nodes.Runner == "lab" {
		return nil, nil, usage.Errorf("the lab of study %s is gone; name the nodes to compare with --hosts", s.Name)
	}
	cluster, err := target.Connect(ctx, nodes)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	inv, err := knobs.Survey(ctx, cluster, nil)
	if err != nil {
		return nil, nil, err
	}
	readings, err = knobs.Verify(ctx, cluster, inv, s.Study)
	return readings, slices.Concat(cluster.Notes(), s.Outdated(ctx, inv)), err
}

func drifted(readings []knobs.Reading) (hosts []string) {
	for _, r := range readings {
		if r.Found != r.Expected {
			hosts = append(hosts, r.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// table gives one row to the nodes on which a setting is alike.
func table(readings []knobs.Reading) doc.Table {
	var rows []knobs.Reading
	hosts := map[knobs.Reading][]string{}
	for _, reading := range readings {
		row := knobs.Reading{Setting: reading.Setting, Expected: reading.Expected, Found: reading.Found}
		if hosts[row] == nil {
			rows = append(rows, row)
		}
		hosts[row] = append(hosts[row], reading.Host)
	}
	t := doc.NewTable(doc.Words("nodes"), doc.Words("setting"), doc.Words("expected"), doc.Words("found"), doc.Words("state"))
	for _, row := range rows {
		state := "ok"
		if row.Found != row.Expected {
			state = "DRIFT"
		}
		t.Add(hostlist.Fold(hosts[row]), row.Setting, row.Expected, row.Found, state)
	}
	return t
}
