# Turns an overlay of this machine's root into the image that hosts boot from.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
rm -rf /etc/kubernetes /etc/rancher /etc/etcd /etc/default/etcd /var/lib/kubelet /var/lib/containerd
DEBIAN_FRONTEND=noninteractive dpkg --install --no-triggers --force-depends,confnew,confmiss,unsafe-io /opt/tools/hosts/*.deb
ln -s /opt/tools/bin/etcdctl /opt/tools/bin/etcdutl /usr/local/bin

# Nothing starts but what is named here: no clock, timers or modules, and none of
# this machine's services. Each host makes its own /var/lib/etcd, because a
# directory of the image could not be renamed.
rm -rf /etc/systemd/system/* /lib/systemd/system/*.target.wants /lib/systemd/system-generators \
	/etc/ssh/ssh_host_* /etc/hostname /etc/hosts /etc/machine-id /etc/resolv.conf /var/lib/etcd
systemctl --quiet add-wants multi-user.target dbus.service ssh.service systemd-journald.service systemd-journal-flush.service
mkdir -p /var/log/journal
: >/etc/fstab
: >/etc/resolv.conf

# The cheapest key exchange and cipher: the tests make hundreds of connections.
cat >/etc/ssh/sshd_config <<END
HostKey /etc/ssh/ssh_host_ed25519_key
KexAlgorithms curve25519-sha256
Ciphers aes128-gcm@openssh.com
PasswordAuthentication no
KbdInteractiveAuthentication no
Subsystem sftp internal-sftp
END
getent group admin || groupadd admin
useradd --create-home --gid admin --password '*' --shell /bin/bash admin
usermod --password '*' root
echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin
