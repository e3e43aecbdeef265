package mpi

import (
	"fmt"
	"regexp"
	"strconv"

	"autotune/internal/space"
)

// intelCommon has what did not change in 2019.
func intelCommon() table {
	return table{
		wait:           toggle{variable: "I_MPI_WAIT_MODE", off: "poll", on: "block"},
		algorithmTable: intelAlgorithms(),
	}
}

func intelTable() table {
	// Two provider variables with different values fail, whichever is right.
	over := func(name string, t transport) transport {
		t.name = space.Value(name)
		return t.under(provider, []string{name}, set("I_MPI_FABRICS", "shm:ofi"), set("FI_PROVIDER", name), remove("I_MPI_OFI_PROVIDER"))
	}
	mlx := over("mlx", ucx(true))
	mlx.driver = "mlx"

	t := intelCommon()
	t.transports = []transport{
		over("psm2", psm2()), mlx, over("verbs", ofiVerbs()), over("psm3", psm3(true)),
		over("tcp", ofiTCP()), over("psm3", psm3(false)),
	}
	t.sharedEager = "I_MPI_SHM_EAGER_THRESHOLD"
	t.progress = toggle{variable: "I_MPI_ASYNC_PROGRESS", off: "none", on: "thread"}
	t.report = []setting{set("I_MPI_DEBUG", "1"), set("PSM3_IDENTIFY", "1"), ucxReport}
	t.stale = regexp.MustCompile(`^I_MPI_(FABRICS=.*(dapl|ofa|tmi|tcp)|(OFA|DAPL|TMI|TCP)_\w+=|(FALLBACK|FALLBACK_DEVICE|DEVICE|FABRICS_LIST|EAGER_THRESHOLD|INTRANODE_EAGER_THRESHOLD)=)`)
	return t
}

// oldIntelTable serves Intel MPI 4 to 2018.
func oldIntelTable() table {
	over := func(name string, t transport) transport {
		t.name, t.eager, t.expect = space.Value(name), "I_MPI_EAGER_THRESHOLD", map[topic][]string{}
		return t.under(component, []string{name}, set("I_MPI_FABRICS", "shm:"+name), set("I_MPI_FALLBACK", "0"), remove("I_MPI_FABRICS_LIST"), remove("I_MPI_DEVICE"))
	}
	tagged := func(layer transport) transport {
		t := over("tmi", layer)
		t.eager, t.choose = layer.eager, append(t.choose, set("I_MPI_TMI_PROVIDER", string(layer.name)))
		return t
	}
	dapl := over("dapl", transport{rdma: true, point: func(r route) []setting {
		// The name under which the distributions' dat.conf lists a port.
		return []setting{set("I_MPI_DAPL_PROVIDER", fmt.Sprintf("ofa-v2-%s-%d", r.first().Adapter, r.first().Port))}
	}})
	ofa := over("ofa", transport{
		rdma: true, stripes: true, policy: "per-rank",
		spread: func(route) []setting { return []setting{set("I_MPI_OFA_RAIL_SCHEDULER", "PROCESS_BIND")} },
		point: func(r route) []setting {
			adapters := r.adapters()
			named := remove("I_MPI_OFA_ADAPTER_NAME") // it takes one name only
			if len(adapters) == 1 {
				named = set(named.name, adapters[0])
			}
			ports := (len(r.rails) + len(adapters) - 1) / len(adapters)
			return []setting{named, count("I_MPI_OFA_NUM_ADAPTERS", strconv.Itoa(len(adapters))), count("I_MPI_OFA_NUM_PORTS", strconv.Itoa(ports))}
		},
	})
	tcp := over("tcp", transport{anyNames: true, point: func(r route) []setting { return []setting{set("I_MPI_TCP_NETMASK", r.subnets[0])} }})

	t := intelCommon()
	t.transports = []transport{tagged(psm2()), tagged(psm()), dapl, ofa, tcp}
	t.sharedEager = "I_MPI_INTRANODE_EAGER_THRESHOLD"
	t.progress = toggle{absent: "only late releases of this generation have a progress thread, and only in a separate library"}
	t.report = []setting{set("I_MPI_DEBUG", "2")}
	t.stale = regexp.MustCompile(`^I_MPI_(MULTIRAIL|SHM_EAGER_THRESHOLD)=`)
	t.untried = true
	return t
}
