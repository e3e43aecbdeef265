package mpi

import (
	"regexp"
	"strconv"
)

func mca(parameter string) string { return "OMPI_MCA_" + parameter }

func openMPITable(l *Library) table {
	shared, stale := "vader", regexp.MustCompile(`^OMPI_MCA_(btl_sm_\w+=|btl=(\w+,)*sm\b)`)
	if l.major() >= 5 {
		shared, stale = "sm", regexp.MustCompile(`^OMPI_MCA_(btl_openib_\w+=|btl=(\w+,)*openib\b|mtl=psm$)`)
	}
	t := table{
		transports:     openMPITransports(l, shared),
		sharedEager:    mca("btl_" + shared + "_eager_limit"),
		wait:           toggle{variable: mca("mpi_yield_when_idle"), off: "poll", on: "yield"},
		progress:       toggle{variable: mca("btl_tcp_progress_thread"), off: "none", on: "thread"},
		algorithmTable: openMPIAlgorithms(l),
		report: []setting{
			set(mca("pml_base_verbose"), "10"), set(mca("mtl_base_verbose"), "10"), set(mca("btl_base_verbose"), "5"),
			set(mca("opal_common_ofi_verbose"), "1"), ucxReport,
		},
		stale: stale,
	}
	return t
}

// openMPITunedFirst switches off the components that would take a call before tuned, which reads the algorithms.
// It leaves the site's own list of components alone.
func openMPITunedFirst(l *Library) []setting {
	var settings []setting
	for _, name := range []string{"hcoll", "ucc"} {
		if l.has("coll:" + name) {
			settings = append(settings, set(mca("coll_"+name+"_enable"), "0"))
		}
	}
	if l.has("coll:han") && l.major() >= 5 {
		settings = append(settings, set(mca("coll_han_priority"), "0"))
	}
	return settings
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
