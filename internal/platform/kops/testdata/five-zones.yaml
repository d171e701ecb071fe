# Five members, each in its own zone.

apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: shop.example.test
spec:
  cloudProvider: aws
  configBase: s3://shop-state/shop.example.test
  kubernetesVersion: 1.33.4 # upgrade in spring
  etcdClusters:
  - name: main
    etcdMembers:
    # a runs on reserved capacity
    - name: a
      instanceGroup: control-plane-us-east-1a
      encryptedVolume: true
    - name: b
      instanceGroup: control-plane-us-east-1b
      encryptedVolume: true
    - name: c
      instanceGroup: control-plane-us-east-1c
      encryptedVolume: true
    - name: d
      instanceGroup: control-plane-us-east-1d
      encryptedVolume: true
    - name: e
      instanceGroup: control-plane-us-east-1e
      encryptedVolume: true
  - name: events
    etcdMembers:
    - name: a
      instanceGroup: control-plane-us-east-1a
      encryptedVolume: true
    - name: b
      instanceGroup: control-plane-us-east-1b
      encryptedVolume: true
    - name: c
      instanceGroup: control-plane-us-east-1c
      encryptedVolume: true
    - name: d
      instanceGroup: control-plane-us-east-1d
      encryptedVolume: true
    - name: e
      instanceGroup: control-plane-us-east-1e
      encryptedVolume: true
  fileAssets:
  - name: banner
    content: |
      Welcome to {{ .Hostname }}
  subnets:
  - {name: us-east-1a, zone: us-east-1a, cidr: 10.4.1.0/24, type: Private}
  - {name: us-east-1b, zone: us-east-1b, cidr: 10.4.2.0/24, type: Private}
  - {name: us-east-1c, zone: us-east-1c, cidr: 10.4.3.0/24, type: Private}
  - {name: us-east-1d, zone: us-east-1d, cidr: 10.4.4.0/24, type: Private}
  - {name: us-east-1e, zone: us-east-1e, cidr: 10.4.5.0/24, type: Private}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane-us-east-1a
  labels: {kops.k8s.io/cluster: shop.example.test}
spec:
  role: Master
  machineType: m7g.large
  subnets: [us-east-1a]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane-us-east-1b
  labels: {kops.k8s.io/cluster: shop.example.test}
spec:
  role: Master
  machineType: m7g.large
  subnets: [us-east-1b]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane-us-east-1c
  labels: {kops.k8s.io/cluster: shop.example.test}
spec:
  role: Master
  machineType: m7g.large
  subnets: [us-east-1c]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane-us-east-1d
  labels: {kops.k8s.io/cluster: shop.example.test}
spec:
  role: Master
  machineType: m7g.large
  subnets: [us-east-1d]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane-us-east-1e
  labels: {kops.k8s.io/cluster: shop.example.test}
spec:
  role: Master
  machineType: m7g.large
  subnets: [us-east-1e]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: workers
  labels: {kops.k8s.io/cluster: shop.example.test}
spec:
  role: Node
  machineType: m7g.large # sized for the sale
  subnets: [us-east-1a, us-east-1b, us-east-1c]
