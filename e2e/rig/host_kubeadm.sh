# Turns a running host into one that is ready for kubeadm, with the units of
# Kubernetes' own packages. It loads an archive of images from standard input.
#
#   host_kubeadm.sh PAUSE-IMAGE API-ENDPOINT
for program in containerd containerd-shim-runc-v2 ctr runc kubeadm kubectl kubelet; do
	ln -s "/opt/tools/bin/$program" /usr/local/bin
done
mkdir -p /etc/containerd /etc/cni/net.d

cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$1"
restrict_oom_score_adj = true
disable_apparmor = true
cni.bin_dir = "/opt/tools/cni/usr/lib/cni"
END

# Pods leave the host under its address. In kube-proxy's place, one rule leads the
# Service "kubernetes" to the load balancer.
pods=10.244.$(tr -dc 0-9 </etc/hostname).0/24
cat >/etc/cni/net.d/10-pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp",
	"ipam": {"type": "host-local", "dataDir": "/run/cni", "subnet": "$pods", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
cat >/etc/pods.nft <<END
table ip pods {
	chain service { ip daddr 10.96.0.1 tcp dport 443 dnat to $2; }
	chain prerouting { type nat hook prerouting priority -100; jump service; }
	chain output { type nat hook output priority -100; jump service; }
	chain postrouting { type nat hook postrouting priority 100; ip saddr $pods oifname eth0 masquerade; }
}
END

cat >/lib/systemd/system/containerd.service <<'END'
[Service]
Type=notify
ExecStartPre=sh -ec 'echo 1 >/proc/sys/net/ipv4/ip_forward; nft --file /etc/pods.nft'
ExecStart=/usr/local/bin/containerd
Delegate=yes
KillMode=process
Restart=always
[Install]
WantedBy=multi-user.target
END
cat >/lib/systemd/system/kubelet.service <<'END'
[Unit]
After=containerd.service
StartLimitIntervalSec=0
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
	--kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target
END
systemctl --quiet enable containerd kubelet
systemctl start containerd
ctr --namespace k8s.io images import -
