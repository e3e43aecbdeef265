# shellcheck shell=bash disable=SC2154,SC2034
# Breaks studies of the real drivers. drivers.sh makes the nodes, and defines drift.
declare -A address_of_b=([intel0]=192.0.2.2 [virtio0]=198.51.100.2)
declare -A held=([intel0]=coalesce.rx_usecs=64 [virtio0]=channels=4)

# fault NAME DEVICE RINGS NODE DELAY VICTIM=SIGNAL...: a victim is the controller, or the agent on NODE.
fault() {
	local name=$1 device=$2 rings=$3 node=$4 delay=$5 agent blow victim
	shift 5
	start_study --devices "a=$device,b=$device" --only "$rings,${held[$device]%=*}" --set ring.rx=512 --set "${held[$device]}"
	agent=$(agents "$node")
	step "$name.during" ip netns exec "$node" sh -c "ethtool -g $device; ethtool -l $device; ethtool -c $device"
	sleep "$delay"
	for blow; do
		victim=${blow%=*}
		kill -s "${blow#*=}" "${!victim}"
		echo "$blow $?"
	done >blows
	step "$name.blows" cat blows
	step "$name.end" await_end
	step "$name.log" sh -c "timeout 60 tail -s 0.2 --pid=$controller -f /dev/null && cat study.log"
	step "$name.after" drift
	step "$name.ping" ip netns exec a ping -c1 -w30 "${address_of_b[$device]}"
}
