# Runs as the first process of fresh mount, PID, network, UTS and IPC namespaces.
# It makes ROOT the root directory, shuts out the real machine, and becomes INIT.
#
#   CGROUPS=DIR... host_boot.sh ROOT TOOLS CGROUP INIT...
set -eu
root=$1 tools=$2 cgroup=$3

if [ -n "$CGROUPS" ]; then
	# systemd and the kubelet take over the root of each hierarchy, so give them
	# a root of their own, below the cgroups that the tests run in.
	for parent in $CGROUPS; do
		for dir in "$parent/${cgroup%/*}" "$parent/$cgroup"; do
			mkdir -p "$dir"
			for file in cpuset.cpus cpuset.mems; do
				if [ -e "$parent/$file" ]; then cat "$parent/$file" >"$dir/$file"; fi
			done
		done
		echo 0 >"$parent/$cgroup/cgroup.procs"
	done
	CGROUPS= exec unshare --cgroup sh "$0" "$@"
fi
shift 3
mount --make-rprivate /
cd "$root"

mount --bind -o ro "$tools" opt/tools
mount -t tmpfs -o mode=755 run run
mount -t tmpfs -o mode=755 dev dev
cp -a /dev/full /dev/null /dev/random /dev/tty /dev/urandom /dev/zero dev
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
ln -s null dev/kmsg

# Of the kernel's settings, only those of this network namespace can be written.
# The kubelet insists on some others, so it is shown files that have its values.
mount -t proc proc proc
mount --bind proc/sys/net proc/sys/net
mount --rbind proc/sys proc/sys
mount -o remount,bind,ro proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	file=run/.${setting##*/}
	echo "${setting#*=}" >"$file"
	mount --bind "$file" "proc/sys/${setting%=*}"
done

mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 cgroup sys/fs/cgroup
awk '$3 ~ /^cgroup2?$/ && $2 ~ "^/sys/" { print $3, $2, $4 }' /proc/mounts | while read -r type path options; do
	mkdir -p ".$path"
	mount -t "$type" -o "$options" cgroup ".$path"
done

if [ -e etc/hostname ]; then cat etc/hostname >/proc/sys/kernel/hostname; fi
pivot_root . mnt
umount --lazy /mnt
mount --make-rshared /
exec setpriv --bounding-set -sys_module,-sys_rawio,-sys_time env -i container=rig PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@"
