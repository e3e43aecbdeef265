# shellcheck shell=bash disable=SC2154
# The server has an MTU of 9000, and the nodes start at 1500.
modprobe -a veth bridge
. "$here/nfs.sh"
for node in a b; do
	ip netns add $node
	ip -n $node link set lo up
done
ip link add br0 mtu 9000 up type bridge
host=0
for node in a b s; do
	ip link add "v$node" mtu 9000 master br0 up type veth peer name hs0 netns $node
	ip -n $node addr add 198.51.100.$((host += 1))/24 dev hs0
	ip -n $node link set hs0 up
done
ip -n s link set hs0 mtu 9000
# With segmentation offloads, veth passes frames of any size, as no adapter does.
ip netns exec s ethtool -K hs0 tso off gso off >/dev/null

step apply on_nodes apply jumbo --dir "$STUDIES" --force --yes
step mount mount_from 198.51.100.3
step restore on_nodes restore
step read read_past_cache
umount home

ip netns exec a "$STUDIES/script/autotune-node.sh" >/dev/null
mount_from 198.51.100.3
step script.undo ip netns exec a "$STUDIES/script/autotune-node.sh" undo
step script.read read_past_cache

on_nodes apply jumbo --dir "$STUDIES" --force --yes >/dev/null 2>&1
ip -n s link set hs0 down
step unanswered on_nodes restore
