# Turns fresh mount, network and UTS namespaces into a machine, and holds them.
# Whatever the machine writes to the host's system directories lands under DIR.
#
#   boot.sh DIR NAME
set -eu
dir=$1 name=$2

mount --make-rprivate /
mount -t tmpfs run /run
for path in /etc /opt /usr/libexec /var/lib /var/log; do
	mkdir -p "$dir/upper$path" "$dir/work$path"
	mount -t overlay overlay -o "lowerdir=$path,upperdir=$dir/upper$path,workdir=$dir/work$path" "$path"
done
for path in /etc/kubernetes /var/lib/etcd /var/lib/kubelet /var/log/pods; do
	mkdir -p "$path" "$dir/root$path"
	mount --bind "$dir/root$path" "$path"
done
echo "$name" | tee /proc/sys/kernel/hostname /etc/hostname >"$dir/root/etc/hostname"

echo booted
exec sleep infinity
