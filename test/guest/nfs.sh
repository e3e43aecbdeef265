# shellcheck shell=bash
# Starts the kernel's NFS server in namespace s, for node a to mount.
ip netns add s
ip -n s link set lo up
nfs-up s
mkdir home
head -c 1M /dev/zero >export/data

mount_from() { nsenter --net=/run/netns/a mount -t nfs4 "$1:/" /run/home; }
read_past_cache() { timeout -s KILL 30 dd if=/run/home/data of=/dev/null bs=1M iflag=direct status=none; }
