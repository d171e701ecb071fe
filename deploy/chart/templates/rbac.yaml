{{- $name := include "quorate.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "quorate.labels" . | nindent 4 }}
{{- /* The Events of objects that have no namespace go to "default". */}}
{{- $grants := list (list "lease" .Release.Namespace) }}
{{- if eq .Values.platform "cluster-api" }}
{{- range default (list "") .Values.clusterAPI.namespaces }}
{{- $grants = append $grants (list "fleet" .) }}
{{- end }}
{{- else }}
{{- $grants = concat $grants (list (list "nodes" "") (list "events" "default") (list "system" "kube-system") (list "guard" .Release.Namespace)) }}
{{- end }}
{{- range $grant := $grants }}
{{- with include (print "quorate.rules." (first $grant)) $ }}
{{- include "quorate.grant" (dict "root" $ "account" $name "purpose" (first $grant) "namespace" (last $grant) "rules" .) }}
{{- end }}
{{- end }}
