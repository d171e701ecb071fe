# Turns a running host into one that is ready for kubeadm, with the units of
# Kubernetes' own packages. It loads an archive of images from standard input.
#
#   host_kubeadm.sh PAUSE-IMAGE
for program in containerd containerd-shim-runc-v2 ctr runc kubeadm kubectl kubelet; do
	ln -s "/opt/tools/bin/$program" /usr/local/bin
done
mkdir -p /etc/containerd /etc/cni/net.d
echo 1 >/proc/sys/net/ipv4/ip_forward

cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$1"
restrict_oom_score_adj = true
disable_apparmor = true
END
# Every Pod is on the host's network, but a Node is not ready without this file.
echo '{"cniVersion": "1.0.0", "name": "none", "plugins": [{"type": "loopback"}]}' >/etc/cni/net.d/10-none.conflist

cat >/lib/systemd/system/containerd.service <<'END'
[Service]
Type=notify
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
