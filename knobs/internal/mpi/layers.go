package mpi

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"autotune/internal/inventory"
)

// This file has the layers that several libraries share: UCX, libfabric and PSM.

const mostUCXRails = 4

var ucxReport = set("UCX_LOG_LEVEL", "info")

// under adds what a library needs in order to choose a shared layer, and what it then reports.
func (t transport) under(about topic, reported []string, choose ...setting) transport {
	t.choose = slices.Concat(choose, t.choose)
	t.expect = maps.Clone(t.expect)
	t.expect[about] = reported
	return t
}

func ucx(rdma bool) transport {
	t := transport{
		name: "ucx", rdma: rdma, anyNames: true, stripes: true, eager: "UCX_RNDV_THRESH",
		// Naming the interfaces is what selects TCP; a list of transports from before could rule it out.
		choose: []setting{remove("UCX_TLS")},
		expect: map[topic][]string{lane: {"tcp"}},
		policy: "stripe-eager",
		spread: func(r route) []setting { return []setting{set("UCX_MAX_EAGER_RAILS", ucxRails(r.rails))} },
		point: func(r route) []setting {
			return append([]setting{set("UCX_NET_DEVICES", commas(r.names)), count("UCX_MAX_RNDV_RAILS", ucxRails(r.rails))},
				gid("UCX_IB_GID_INDEX", r.rails)...)
		},
	}
	if rdma {
		// A list of the RDMA transports would also switch off those for GPU memory.
		t.choose, t.expect = []setting{set("UCX_TLS", "^tcp")}, map[topic][]string{lane: {"rdma"}}
	}
	return t
}

func ucxRails(rails []inventory.Network) string { return strconv.Itoa(min(len(rails), mostUCXRails)) }

// gid sets a RoCE index only where one index is right on every node.
func gid(variable string, rails []inventory.Network) []setting {
	if index, ok := inventory.SharedGIDIndex(rails); ok {
		return []setting{set(variable, strconv.Itoa(index))}
	}
	return nil
}

func ofiTCP() transport {
	return transport{
		name: "ofi", expect: map[topic][]string{provider: {"tcp"}},
		point: func(r route) []setting { return []setting{set("FI_TCP_IFACE", r.names[0])} },
	}
}

func ofiVerbs() transport {
	return transport{
		name: "ofi", rdma: true, eager: "FI_OFI_RXM_BUFFER_SIZE", expect: map[topic][]string{provider: {"verbs"}},
		point: func(r route) []setting {
			if name := r.first().Interface; name != "" {
				return []setting{set("FI_VERBS_IFACE", name)}
			}
			return []setting{set("FI_VERBS_DEVICE_NAME", r.first().Adapter)}
		},
	}
}

// psm is InfiniPath's layer, and psm2 Omni-Path's. Both number their adapters.
func psm() transport {
	return transport{
		name: "psm", rdma: true, driver: "qib", stripes: true, eager: "PSM_MQ_RNDV_IPATH_THRESH", expect: map[topic][]string{},
		point: func(r route) []setting {
			if len(r.rails) > 1 {
				return psmRails("PSM", r)
			}
			return []setting{set("IPATH_UNIT", unit(r.first())), set("IPATH_PORT", strconv.Itoa(r.first().Port)), remove("PSM_MULTIRAIL")}
		},
	}
}

func psm2() transport {
	return transport{
		name: "psm2", rdma: true, driver: "hfi1", stripes: true, eager: "PSM2_MQ_RNDV_HFI_THRESH", expect: map[topic][]string{},
		point: func(r route) []setting {
			if len(r.rails) > 1 {
				return psmRails("PSM2", r)
			}
			return []setting{set("HFI_UNIT", unit(r.first())), remove("PSM2_MULTIRAIL")}
		},
	}
}

func psmRails(prefix string, r route) []setting {
	ports := make([]string, len(r.rails))
	for i, rail := range r.rails {
		ports[i] = fmt.Sprintf("%s:%d", unit(rail.Ends[0]), rail.Ends[0].Port)
	}
	return []setting{count(prefix+"_MULTIRAIL", "1"), set(prefix+"_MULTIRAIL_MAP", commas(ports))}
}

// unit reads 1 from "qib1" or "hfi1_1".
func unit(end inventory.End) string {
	return end.Adapter[strings.LastIndexFunc(end.Adapter, func(r rune) bool { return r < '0' || r > '9' })+1:]
}

// psm3 runs on sockets or on verbs, and is the only provider that stripes over TCP.
func psm3(rdma bool) transport {
	layer := "sockets"
	if rdma {
		layer = "verbs"
	}
	return transport{
		name: "psm3", rdma: rdma, stripes: true, eager: "PSM3_MQ_RNDV_NIC_THRESH",
		choose: []setting{set("PSM3_HAL", layer)},
		expect: map[topic][]string{provider: {"psm3"}, psm3Layer: {layer}},
		point: func(r route) []setting {
			names := r.names
			if rdma {
				names = r.adapters()
			}
			if len(names) == 1 {
				return []setting{set("PSM3_NIC", names[0]), remove("PSM3_MULTIRAIL")}
			}
			return []setting{remove("PSM3_NIC"), count("PSM3_MULTIRAIL", "1"), set("PSM3_MULTIRAIL_MAP", commas(names))}
		},
	}
}
