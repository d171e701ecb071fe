# The bare steps of docs/recovery.md for three systemd hosts, by an operator who never
# hesitates, knows that cp-1 has the newest data, and checks nothing afterwards.
# Arguments: etcdctl, cp-1's client URL, and the peer URLs of cp-1, cp-2 and cp-3.
set -eu
etcdctl="$1 --endpoints $2"
data=/var/lib/etcd/default
cluster=cp-1=$3

on() { ssh "$1" sudo sh -ec "'$2'"; }
retry() { until "$@"; do sleep 0.1; done; }

for host in cp-1 cp-2 cp-3; do on $host "systemctl stop etcd"; done
for host in cp-1 cp-2 cp-3; do on $host "quorate inspect $data"; done
on cp-1 "quorate recover --yes --data-dir $data --out $data-recovered
	mv $data $data-before; mv $data-recovered $data; systemctl start etcd"

join() {
	cluster=$cluster,$1=$2
	on "$1" "mv $data $data-before"
	until added=$($etcdctl member add "$1" --learner --peer-urls "$2"); do sleep 0.1; done
	on "$1" "sed -i /^ETCD_INITIAL_CLUSTER/d /etc/default/etcd
		printf \"%s\\n\" ETCD_INITIAL_CLUSTER=$cluster ETCD_INITIAL_CLUSTER_STATE=existing >>/etc/default/etcd
		systemctl start etcd"
	retry $etcdctl member promote "$(echo "$added" | awk '/^Member/ {print $2}')"
}
join cp-2 "$4"
join cp-3 "$5"
