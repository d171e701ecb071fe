# Runs containerd and a kubelet inside a machine.
#
#   kubelet.sh DIR CGROUP IMAGES KUBELET-FLAG...
set -eu
dir=$1 cgroup=$2 images=$3

# hierarchies prints each cgroup hierarchy's type, mount point and options.
hierarchies() { awk '$3 ~ /^cgroup2?$/ { print $3, $2, $4 }' /proc/mounts; }

if [ $$ != 1 ]; then
	# Both make cgroups at the root of each hierarchy, so give them a root of
	# their own, below the cgroups that the tests run in.
	for path in $CGROUPS; do
		for child in "$path/${cgroup%/*}" "$path/$cgroup"; do
			mkdir -p "$child"
			for file in cpuset.cpus cpuset.mems; do
				if [ -e "$path/$file" ]; then cat "$path/$file" >"$child/$file"; fi
			done
		done
		echo $$ >"$path/$cgroup/cgroup.procs"
	done
	exec unshare --cgroup --ipc --pid --fork --kill-child --mount-proc sh "$0" "$@"
fi
shift 3

hierarchies | while read -r type path options; do
	umount -l "$path"
	mount -t "$type" -o "$options" cgroup "$path"
done

# The kubelet would set these for the whole host unless they look right already.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	file=$(mktemp -p /run)
	echo "${setting#*=}" >"$file"
	mount --bind "$file" "/proc/sys/${setting%=*}"
done
mount --make-rshared /

containerd --config "$dir/containerd.toml" >"$dir/containerd.log" 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do
	kill -0 $!
	sleep 0.05
done
ctr --namespace k8s.io images import "$images"
kubelet "$@"
