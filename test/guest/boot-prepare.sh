# shellcheck shell=bash disable=SC2154
# Runs before systemd, and installs each format's files as its instructions say. All writes go to the guest's own overlay.
units=/etc/systemd/system
rm -f /.dockerenv /etc/fstab /etc/machine-id
echo 0123456789abcdef0123456789abcdef >/etc/machine-id
# None of the host's own services start, nor any that is slow and of no interest.
for folder in $units /etc/init.d /var/log /etc/modules-load.d /etc/sysctl.d /etc/systemd/{network,system-generators} /etc/netplan /etc/NetworkManager; do
	mkdir -p $folder
	mount -t tmpfs -o mode=755 none $folder
done
for unit in ldconfig getty-static serial-getty@ttyS0 systemd-{tmpfiles-setup,hwdb-update,journal-catalog-update,sysusers,logind,binfmt,remount-fs} \
	systemd-{journal-flush,random-seed,update-utmp,update-utmp-runlevel,pstore}; do
	ln -s /dev/null "$units/$unit.service"
done
for generator in /lib/systemd/system-generators/*; do
	[ "${generator##*/}" = netplan ] || ln -s /dev/null "/etc/systemd/system-generators/${generator##*/}"
done
mkdir -p $units/{multi-user,network-online}.target.wants /etc/NetworkManager/{system-connections,dispatcher.d}
ln -s /lib/systemd/system/{NetworkManager,systemd-networkd,tuned}.service $units/multi-user.target.wants/
ln -s /lib/systemd/system/NetworkManager-wait-online.service $units/network-online.target.wants/
ln -s /lib/systemd/system/NetworkManager-dispatcher.service $units/dbus-org.freedesktop.nm-dispatcher.service
printf 'fakehca\nib_ipoib\n' >/etc/modules-load.d/ib.conf
echo 'options fakehca hcas=4' >/etc/modprobe.d/fakehca.conf

# The site's own configuration: NetworkManager has ib0, ib1, ib2 and ens14, networkd ib3, ens15 and ens17, and netplan ens16.
cat >/etc/NetworkManager/NetworkManager.conf <<END
[main]
plugins=keyfile
no-auto-default=*
dns=none
auth-polkit=false
hostname-mode=none
[keyfile]
unmanaged-devices=interface-name:ib3;interface-name:ens15;interface-name:ens16;interface-name:ens17
END
umask 077
profile() { # device, type, subnet, whether it comes up at boot
	printf '[connection]\nid=%s\ntype=%s\ninterface-name=%s\nautoconnect=%s\n[ipv4]\nmethod=manual\naddress1=198.18.%s.1/24\n[ipv6]\nmethod=disabled\n' \
		"$1" "$2" "$1" "$4" "$3"
	[ "$2" = ethernet ] || printf '[infiniband]\ntransport-mode=datagram\n'
} >"/etc/NetworkManager/system-connections/$1.nmconnection"
profile ib0 infiniband 0 true
profile ib1 infiniband 1 true
profile ib2 infiniband 2 false
profile ens14 ethernet 4 true
printf 'network: {version: 2, ethernets: {ens16: {addresses: [198.18.6.1/24]}}}\n' >/etc/netplan/50-site.yaml
umask 022
for device in ib3 ens15 ens17; do
	printf '[Match]\nName=%s\n[Network]\nAddress=198.18.%s.1/24\n' $device "${device: -1}" >/etc/systemd/network/$device.network
done

cd "$STUDIES" || exit
cp systemd/autotune-node.sh /usr/local/sbin/
cp systemd/autotune-node.service $units/
cp systemd/90-autotune /etc/NetworkManager/dispatcher.d/
ln -s ../autotune-node.service $units/multi-user.target.wants/
cp sysctl/90-autotune.conf /etc/sysctl.d/
networkmanager/autotune-networkmanager.sh /etc/NetworkManager/system-connections
cp -r networkd/*.d networkd/*.link /etc/systemd/network/
cp networkd/*.rules /etc/udev/rules.d/
cp -p netplan/*.yaml /etc/netplan/
cp -rp tuned/autotune /etc/tuned/
# What `tuned-adm profile autotune` leaves for the next boot.
echo autotune >/etc/tuned/active_profile
echo manual >/etc/tuned/profile_mode

cat >$units/judge.service <<END
[Unit]
After=multi-user.target autotune-node.service
[Service]
Environment=BINARY=$BINARY STUDIES=$STUDIES
WorkingDirectory=$here
ExecStart=/bin/bash -c '{ . ./steps.sh; . $here/boot-judge.sh; } >>/run/job/stdout 2>&1; echo 0 >/run/job/status; echo b >/proc/sysrq-trigger'
END
ln -s ../judge.service $units/multi-user.target.wants/
