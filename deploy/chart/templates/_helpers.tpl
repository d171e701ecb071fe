{{- define "quorate.name" -}}
{{ ternary .Release.Name (printf "%s-quorate" .Release.Name) (contains "quorate" .Release.Name) | trunc 48 | trimSuffix "-" }}
{{- end }}

{{- define "quorate.guardName" -}}
{{ include "quorate.name" . }}-drain-guard
{{- end }}

{{- define "quorate.selector" -}}
app.kubernetes.io/name: quorate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: controller
{{- end }}

{{- define "quorate.labels" -}}
app.kubernetes.io/name: quorate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The flags that the controller and the release of its hooks must agree on. */}}
{{- define "quorate.shardArgs" -}}
- --leader-election-namespace={{ .Release.Namespace }}
- --leader-election-id={{ include "quorate.name" . }}
{{- if eq .Values.platform "cluster-api" }}
{{- with .Values.clusterAPI.selector }}
- {{ printf "--selector=%s" . | quote }}
{{- end }}
{{- range .Values.clusterAPI.namespaces }}
- {{ printf "--namespace=%s" . | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- define "quorate.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (toString (default .Chart.AppVersion .Values.image.tag)) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* The host's etcd client files. The CA's key, which lies beside them, is not mounted. */}}
{{- define "quorate.hostPaths" -}}
{{- $rancher := printf "/var/lib/rancher/%s/server/tls/etcd/" .Values.platform }}
{{- $files := get (dict
  "kubeadm" (list "/etc/kubernetes/pki/etcd/" "ca.crt" "healthcheck-client")
  "kops" (list "/srv/kubernetes/kube-apiserver/" "etcd-ca.crt" "etcd-client")
  "k3s" (list $rancher "server-ca.crt" "client")
  "rke2" (list $rancher "server-ca.crt" "client")) .Values.platform }}
{{- with .Values.etcd.hostPaths }}
ca: {{ default (print (first $files) (index $files 1)) .ca | quote }}
cert: {{ default (print (first $files) (last $files) ".crt") .cert | quote }}
key: {{ default (print (first $files) (last $files) ".key") .key | quote }}
{{- end }}
{{- end }}

{{/* A role and its binding: in .namespace, or if that is empty, cluster-wide. */}}
{{- define "quorate.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- /* Releases of one name in two namespaces must not share a role. */}}
{{- $name := printf "%s:%s:%s" .root.Release.Namespace .account .purpose }}
{{- range $object := list $kind (print $kind "Binding") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $object }}
metadata:
  name: {{ $name | quote }}
  {{- with $.namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "quorate.labels" $.root | nindent 4 }}
  {{- with $.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- if eq $object $kind }}
rules: {{- $.rules | trim | nindent 2 }}
{{- else }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $.account | quote }}, namespace: {{ $.root.Release.Namespace | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{/* The backups' CronJobs by name, which may have 52 characters, each with its workload cluster or none. */}}
{{- define "quorate.backupJobs" -}}
{{- $name := print (include "quorate.name" . | trunc 36 | trimSuffix "-") "-backup" }}
{{- range .Values.backup.workloadClusters }}
{{ printf "%s-%s" $name (base . | replace "." "-") | trunc 43 | trimSuffix "-" }}-{{ sha256sum . | trunc 8 }}: {{ quote . }}
{{- else }}
{{ $name }}: ""
{{- end }}
{{- end }}
