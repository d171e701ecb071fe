apiVersion: v2
name: quorate
description: Keeps a control plane's etcd membership in step with its machines, without losing quorum
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
home: https://github.com/quorate-etcd/quorate
keywords: [etcd, kubeadm, kops, k3s, rke2, cluster-api]
