package mpi

import (
	"regexp"
	"strconv"
	"strings"
)

func cvar(name string) string { return "MPIR_CVAR_" + name }

// mpichTable also serves MVAPICH 3 and 4, which are built on MPICH and read its variables.
func mpichTable(l *Library) table {
	t := table{
		wait:           toggle{absent: l.String() + " always polls"},
		progress:       toggle{variable: cvar("ASYNC_PROGRESS"), off: "none", on: "thread"},
		algorithmTable: mpichAlgorithms(l),
		report:         []setting{set(cvar("DEBUG_SUMMARY"), "1"), set(cvar("COLLECTIVE_FALLBACK"), "print"), ucxReport},
		stale:          regexp.MustCompile(`^(MV2_\w+|MPIR_CVAR_OFI_USE_PROVIDER)=`),
	}
	modules := l.parts
	if modules == nil {
		modules = []string{"ofi"} // MPICH's own default
	}
	for _, module := range modules {
		var choose []setting
		if len(modules) > 1 {
			choose = []setting{set(cvar("CH4_NETMOD"), module)}
		}
		add := func(each transport, more ...setting) {
			t.transports = append(t.transports, each.under(component, []string{module}, append(more, choose...)...))
		}
		switch module {
		case "ucx":
			add(ucx(true))
			add(ucx(false))
		case "ofi":
			add(psm2().under(provider, []string{"psm2"}), set("FI_PROVIDER", "psm2"))
			add(ofiVerbs(), set("FI_PROVIDER", "verbs"))
			add(ofiTCP(), set("FI_PROVIDER", "tcp"))
		case "nemesis":
			t.transports = append(t.transports, transport{
				name: "tcp", eager: cvar("CH3_EAGER_MAX_MSG_SIZE"),
				point: func(r route) []setting { return []setting{set(cvar("NEMESIS_TCP_NETWORK_IFACE"), r.names[0])} },
			})
		}
	}
	return t
}

// mpichOwnAlgorithms keeps the network module from taking the calls. The variable is a boolean before 3.4.
func mpichOwnAlgorithms(l *Library) []setting {
	if l.name == mpich && (l.major() < 3 || l.major() == 3 && l.version < "3.4") {
		return []setting{set(cvar("DEVICE_COLLECTIVES"), "0")}
	}
	return []setting{set(cvar("DEVICE_COLLECTIVES"), "none")}
}

func mvapich2Table() table {
	return table{
		transports: []transport{{
			name: "verbs", rdma: true, stripes: true, eager: "MV2_IBA_EAGER_THRESHOLD",
			point: func(r route) []setting {
				settings := []setting{set("MV2_IBA_HCA", strings.Join(r.adapters(), ":")), count("MV2_NUM_HCAS", strconv.Itoa(len(r.adapters())))}
				if len(r.rails) == 1 {
					settings = append(settings, set("MV2_DEFAULT_PORT", strconv.Itoa(r.first().Port)))
				}
				if r.first().GIDIndex != nil {
					settings = append(settings, set("MV2_USE_RoCE", "1"))
				}
				return append(settings, gid("MV2_DEFAULT_GID_INDEX", r.rails)...)
			},
			policy: "round-robin",
			spread: func(route) []setting { return []setting{set("MV2_RAIL_SHARING_POLICY", "ROUND_ROBIN")} },
		}},
		sharedEager:    "MV2_SMP_EAGERSIZE",
		wait:           toggle{variable: "MV2_USE_BLOCKING", off: "poll", on: "block"},
		progress:       toggle{variable: "MPICH_ASYNC_PROGRESS", off: "none", on: "thread", also: []setting{set("MV2_ENABLE_AFFINITY", "0")}},
		algorithmTable: mvapich2Algorithms(),
		report:         []setting{set("MV2_SHOW_ENV_INFO", "1")},
		stale:          regexp.MustCompile(`^MVP_\w+=`),
		untried:        true,
	}
}
