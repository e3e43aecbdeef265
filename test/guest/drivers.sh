# shellcheck shell=bash disable=SC2154
# Two e1000e and two multiqueue virtio-net join the nodes. A third of each stays with the machine, which owns the interrupts.
# That e1000e is on the second NUMA node.
modprobe e1000e
ip link set eth2 name far0 up
ip addr add 203.0.113.1/24 dev far0
ip netns add a
ip netns add b
give() { # the new name, then the subnet, of eth0 and eth1
	local host=0 node
	for node in a b; do
		ip link set eth$host netns $node name "$1"
		ip -n $node -batch - <<-END
			link set lo up
			addr add $2.$((host + 1))/24 dev $1
			link set $1 up
		END
		host=$((host + 1))
	done
}
give intel0 192.0.2
modprobe virtio_net
give virtio0 198.51.100
ip link set eth2 name many0 up
ip addr add 198.18.1.1/24 dev many0
ip netns exec a sh -c 'echo 2 >/sys/class/net/virtio0/queues/tx-0/xps_cpus'
ip netns exec a ping -c1 -w20 192.0.2.2 >/dev/null
ip -n a route add 198.18.0.0/24 via 192.0.2.2

state() {
	for node in a b; do
		ip netns exec $node sh -c 'ip -4 route | sed "s/ linkdown//"; cd /proc/sys/net/ipv4; grep . tcp_[rw]mem tcp_congestion_control tcp_slow_start_after_idle
			cd /sys/class/net; for d in intel0 virtio0; do
			grep -s . $d/mtu $d/tx_queue_len $d/queues/*/?ps_cpus; ethtool -g $d; ethtool -l $d; ethtool -c $d; ethtool -k $d; done' 2>/dev/null
	done
}
state >before
drift() { state | diff before -; }

step study on_nodes selftest --engine tcp --scope node --yes --only 'ring.rx,coalesce.*,channels'
step study.after drift

. "$here/faults.sh"
eval "$FAULTS"

affinities() { for irq in /sys/class/net/far0/device/msi_irqs/*; do cat "/proc/irq/${irq##*/}/smp_affinity_list"; done | xargs; }
for irq in /sys/class/net/far0/device/msi_irqs/*; do echo 0 >"/proc/irq/${irq##*/}/smp_affinity_list"; done
# virtio-net pins the interrupts of the channels that it starts.
pinned() { for irq in /sys/class/net/many0/device/../msi_irqs/*; do echo "$(<"/proc/irq/${irq##*/}/smp_affinity_list")"; done; }
pinned >pinned.before
repinned() { pinned | diff pinned.before -; }
step irq ./autotune-binary apply irq --dir "$STUDIES" --runner local --yes --force
step irq.during affinities
step channels.during repinned
step irq.restore ./autotune-binary restore --runner local
step irq.after affinities
step channels.after repinned
