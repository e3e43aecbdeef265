package mpi

import (
	"regexp"
	"slices"
	"strconv"
)

func mca(parameter string) string { return "OMPI_MCA_" + parameter }

func openMPITable(l *Library) table {
	shared, stale := "vader", regexp.MustCompile(`^OMPI_MCA_(btl_sm_\w+=|btl=(\w+,)*sm\b)`)
	if l.major() >= 5 {
		shared, stale = "sm", regexp.MustCompile(`^OMPI_MCA_(btl_openib_\w+=|btl=(\w+,)*openib\b|mtl=psm$)`)
	}
	t := table{
		transports:  openMPITransports(l, shared),
		sharedEager: mca("btl_" + shared + "_eager_limit"),
		wait:        toggle{variable: mca("mpi_yield_when_idle"), off: "poll", on: "yield"},
		progress:    toggle{variable: mca("btl_tcp_progress_thread"), off: "none", on: "thread"},
		algorithms: map[Collective][]algorithm{
			Allreduce: {{name: "recursive-doubling", spelt: "3"}, {name: "ring", spelt: "4", perRank: true}, {name: "rabenseifner", spelt: "6", perRank: true}, {name: "reduce-broadcast", spelt: "2"}},
			Broadcast: {{name: "binomial", spelt: "6"}, {name: "pipeline", spelt: "3"}, {name: "scatter-allgather", spelt: "8"}},
			Gather:    {{name: "linear", spelt: "1"}, {name: "binomial", spelt: "2"}, {name: "linear-sync", spelt: "3"}},
			AllToAll:  {{name: "linear", spelt: "1"}, {name: "pairwise", spelt: "2"}, {name: "bruck", spelt: "3"}},
		},
		force: func(c Collective, spelt string, _ []int) []setting {
			settings := []setting{set(mca("coll_tuned_use_dynamic_rules"), "1"), set(mca("coll_tuned_"+c.call()+"_algorithm"), spelt)}
			// These would take the call before the component that reads the algorithm.
			ahead := slices.DeleteFunc([]string{"hcoll", "ucc", "han"}, func(name string) bool {
				return !l.has("coll:"+name) || name == "han" && l.major() < 5
			})
			if len(ahead) > 0 {
				settings = append(settings, set(mca("coll"), "^"+commas(ahead)))
			}
			return settings
		},
		report: []setting{
			set(mca("pml_base_verbose"), "10"), set(mca("mtl_base_verbose"), "10"), set(mca("btl_base_verbose"), "5"),
			set(mca("opal_common_ofi_verbose"), "1"), ucxReport,
		},
		stale: stale,
	}
	if !l.has("coll:tuned") {
		t.algorithms = nil
	}
	return t
}

func openMPITransports(l *Library, shared string) []transport {
	var transports []transport
	add := func(part string, t transport) {
		if l.has(part) {
			transports = append(transports, t)
		}
	}
	matched := func(t transport, mtl string, choose ...setting) transport {
		return t.under(component, []string{"cm", mtl}, append([]setting{set(mca("pml"), "cm"), set(mca("mtl"), mtl)}, choose...)...)
	}
	byteLayer := func(btl string) transport {
		return transport{expect: map[topic][]string{byteTransfer: {btl}}, stripes: true}.
			under(component, []string{"ob1"}, set(mca("pml"), "ob1"), set(mca("btl"), btl+",self,"+shared))
	}
	// Left alone, Open MPI passes over UCX unless it sees an adapter of the kind that it prefers.
	overUCX := func(rdma bool) transport {
		return ucx(rdma).under(component, []string{"ucx"}, set(mca("pml"), "ucx"), set(mca("pml_ucx_tls"), "any"), set(mca("pml_ucx_devices"), "any"))
	}

	add("mtl:psm2", matched(psm2(), "psm2"))
	if l.major() < 5 {
		add("mtl:psm", matched(psm(), "psm"))
	}
	add("pml:ucx", overUCX(true))
	if l.major() < 5 {
		verbs := byteLayer("openib")
		verbs.name, verbs.rdma = "openib", true
		verbs.choose = append(verbs.choose, set(mca("btl_openib_allow_ib"), "1"))
		verbs.point = func(r route) []setting {
			return append([]setting{
				set(mca("btl_openib_if_include"), commas(r.names)), remove(mca("btl_openib_if_exclude")),
				count(mca("btl_openib_max_btls"), strconv.Itoa(len(r.rails))),
			}, gid(mca("btl_openib_gid_index"), r.rails)...)
		}
		add("btl:openib", verbs)
	}
	add("mtl:ofi", matched(ofiVerbs(), "ofi", set(mca("mtl_ofi_provider_include"), "verbs")))

	tcp := byteLayer("tcp")
	tcp.name, tcp.anyNames, tcp.eager = "tcp", true, mca("btl_tcp_eager_limit")
	tcp.point = func(r route) []setting {
		return []setting{set(mca("btl_tcp_if_include"), commas(r.subnets)), remove(mca("btl_tcp_if_exclude"))}
	}
	add("btl:tcp", tcp)
	add("pml:ucx", overUCX(false))
	add("mtl:ofi", matched(ofiTCP(), "ofi", set(mca("mtl_ofi_provider_include"), "tcp")))
	return transports
}
