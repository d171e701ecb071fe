{{- define "quorate.rules.lease" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "quorate.name" . | quote }}], verbs: [get, update]}
{{- include "quorate.rules.events" . }}
{{- end }}

{{- define "quorate.rules.events" }}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- end }}

{{- define "quorate.rules.nodes" }}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
{{- end }}

{{- define "quorate.rules.guard" }}
{{- if and .Values.drainGuard (not .Values.dryRun) }}
- {apiGroups: [policy], resources: [poddisruptionbudgets], resourceNames: [{{ include "quorate.guardName" . | quote }}], verbs: [get]}
- {apiGroups: [""], resources: [podtemplates], resourceNames: [{{ include "quorate.guardName" . | quote }}], verbs: [get]}
- {apiGroups: [""], resources: [pods], verbs: [list, create, update, delete]}
{{- end }}
{{- end }}

{{/* kubeadm and kops describe their etcd in kube-system. */}}
{{- define "quorate.rules.system" }}
{{- if has .Values.platform (list "kubeadm" "kops") }}
- {apiGroups: [""], resources: [pods], verbs: [list]}
{{- end }}
{{- if eq .Values.platform "kubeadm" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [kubeadm-config], verbs: [get]}
{{- end }}
{{- if .Values.etcd.portForward }}
- {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
{{- end }}
{{- end }}

{{/* Secrets are named after their Clusters, so they cannot be listed here; nor can the controller list them. */}}
{{- define "quorate.rules.fleet" }}
- {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list, watch]}
- {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [list, watch{{ if not .Values.dryRun }}, patch{{ end }}]}
- {apiGroups: [controlplane.cluster.x-k8s.io], resources: [kubeadmcontrolplanes, rke2controlplanes], verbs: [list, watch]}
- {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- include "quorate.rules.events" . }}
{{- end }}

{{- define "quorate.rules.release" }}
- {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list]}
- {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [get, list, patch]}
{{- end }}

{{/* What a backup reads of the one Cluster that is named. */}}
{{- define "quorate.rules.workload" }}
- {apiGroups: [cluster.x-k8s.io], resources: [clusters], resourceNames: [{{ quote . }}], verbs: [get]}
- {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [list]}
- {apiGroups: [controlplane.cluster.x-k8s.io], resources: [kubeadmcontrolplanes, rke2controlplanes], verbs: [get]}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ . }}-etcd, {{ . }}-apiserver-etcd-client, {{ . }}-kubeconfig], verbs: [get]}
{{- end }}
