# kubeadm, kops, k3s or rke2 to look after the cluster that the chart is installed
# in; cluster-api to look after the Clusters that it manages.
platform: kubeadm

# Report in logs, Events and metrics, and change neither etcd nor Machines.
dryRun: false
# How long a member must be without a machine, and silent, before it is removed.
deadAfter: 5m
# Refuse a step that lowers fault tolerance to below this.
minTolerance: 0
# Defragment members that have much unused space, one at a time.
defrag: false
# Make the drain of a control-plane Node wait until etcd can spare it. Not for cluster-api.
drainGuard: false
# Further flags of `quorate controller`.
extraArgs: []

# For every platform but cluster-api.
etcd:
  # A Secret in the release's namespace with ca.crt, tls.crt and tls.key. With one,
  # the Pod mounts nothing of its host and does not run as root.
  secretName: ""
  # Otherwise these files of the host are mounted. Empty means the platform's own.
  hostPaths:
    ca: ""
    cert: ""
    key: ""
  # Allow port-forward to Pods of kube-system. It is needed only where the Pod
  # cannot dial etcd, and a member that is reached so is never taken for dead.
  portForward: false

clusterAPI:
  # Manage only the Clusters that this label selector picks. Install the chart once
  # for each shard.
  selector: ""
  # Confine the controller, and its right to read Secrets, to these namespaces.
  namespaces: []

image:
  repository: ghcr.io/quorate-etcd/quorate
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads and the rest stand by, which matters when a machine dies under it.
replicas: 2
resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 512Mi}
priorityClassName: system-cluster-critical
# The default is true for kops, whose firewall admits only control-plane hosts to etcd.
hostNetwork: null
ports:
  metrics: 9746
  health: 9747
podAnnotations: {}
nodeSelector: {}
# The default keeps replicas apart and, but for cluster-api, on control-plane Nodes.
affinity: {}
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  - {key: node-role.kubernetes.io/master, operator: Exists}
  - {key: node-role.kubernetes.io/etcd, operator: Exists}
  - {key: CriticalAddonsOnly, operator: Exists}

# A CronJob that runs `quorate backup save`, whatever dryRun says. Its Pod is placed,
# and reaches etcd, as the controller's is.
backup:
  enabled: false
  # Either s3://BUCKET/PREFIX, or a PersistentVolumeClaim in the release's namespace.
  # Choose a place that outlives the cluster.
  store: ""
  claimName: ""
  schedule: "17 */6 * * *"
  keep: 28
  # Public keys of age.
  encryptTo: []
  s3:
    # For another server than AWS. Except for cluster-api, the Node resolves its name.
    endpoint: ""
    # A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and any other AWS variables.
    secretName: ""
    # A ConfigMap with the server's CA, as ca.crt.
    caConfigMap: ""
    # Use the role of the service account or the Node in place of keys.
    instanceCredentials: false
  serviceAccountAnnotations: {}
  # For cluster-api: the Clusters to back up, as NAMESPACE/NAME.
  workloadClusters: []
  # With monitoring.alerts, alert when no Job has succeeded for this long.
  staleAfterHours: 13
  # Further flags of `quorate backup save`.
  extraArgs: []

# These need the Prometheus operator's resource definitions.
monitoring:
  podMonitor: false
  alerts: false
  labels: {}
