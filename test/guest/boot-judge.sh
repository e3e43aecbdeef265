# shellcheck shell=bash
# Runs as a unit once the guest has booted.
verify() { ./autotune-binary verify "$1" --dir "$STUDIES" --runner local; }

step first cat /proc/1/comm
step late nmcli -w 60 connection up ib2
# NetworkManager calls its dispatcher scripts after it has reported success.
for _ in $(seq 60); do
	[ "$(cat /sys/class/net/ib2/mtu)" = 32000 ] && break
	sleep 0.5
done
flock /run/autotune-setup/lock true
for format in systemd sysctl networkmanager networkd netplan; do step $format verify $format; done
step addresses ip -4 -br addr
