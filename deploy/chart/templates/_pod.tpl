{{/* What the controller's Pods and the backups' have in common: both must reach etcd. */}}

{{/* It ends within securityContext, so that a caller can add to that. */}}
{{- define "quorate.pod" -}}
{{- $fleet := eq .Values.platform "cluster-api" -}}
priorityClassName: {{ .Values.priorityClassName | quote }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
hostNetwork: {{ ternary .Values.hostNetwork (eq .Values.platform "kops") (kindIs "bool" .Values.hostNetwork) }}
# etcd's names are the host's to resolve, and cluster DNS may be what is down.
dnsPolicy: {{ ternary "ClusterFirst" "Default" $fleet }}
nodeSelector: {{ toJson .Values.nodeSelector }}
{{- /* If every Node is drained at once, a controller must still run to let the first go. */}}
tolerations: {{ toJson (concat (default list .Values.tolerations) (ternary (list (dict "key" "node.kubernetes.io/unschedulable" "operator" "Exists")) list (.Values.drainGuard | default false))) }}
securityContext:
  {{- if or $fleet .Values.etcd.secretName }}
  runAsNonRoot: true
  runAsUser: 65532
  {{- else }}
  # Only root may read the host's etcd key. The container has no capabilities.
  runAsUser: 0
  {{- end }}
{{- end }}

{{- define "quorate.nodeAffinity" -}}
{{- if ne .Values.platform "cluster-api" -}}
nodeAffinity:
  requiredDuringSchedulingIgnoredDuringExecution:
    nodeSelectorTerms:
      - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
{{- end }}
{{- end }}

{{- define "quorate.etcdArgs" -}}
{{- if ne .Values.platform "cluster-api" -}}
- --cacert=/etcd/ca.crt
- --cert=/etcd/tls.crt
- --key=/etcd/tls.key
{{- end }}
{{- end }}

{{- define "quorate.etcdMounts" -}}
{{- if eq .Values.platform "cluster-api" -}}
{{- else if .Values.etcd.secretName -}}
- {name: etcd, mountPath: /etcd, readOnly: true}
{{- else -}}
- {name: etcd-ca, mountPath: /etcd/ca.crt, readOnly: true}
- {name: etcd-cert, mountPath: /etcd/tls.crt, readOnly: true}
- {name: etcd-key, mountPath: /etcd/tls.key, readOnly: true}
{{- end }}
{{- end }}

{{- define "quorate.etcdVolumes" -}}
{{- if eq .Values.platform "cluster-api" -}}
{{- else if .Values.etcd.secretName -}}
- name: etcd
  secret: {secretName: {{ quote .Values.etcd.secretName }}}
{{- else -}}
{{- range $file, $path := include "quorate.hostPaths" . | fromYaml }}
- name: etcd-{{ $file }}
  hostPath: {path: {{ quote $path }}, type: File}
{{- end }}
{{- end }}
{{- end }}
