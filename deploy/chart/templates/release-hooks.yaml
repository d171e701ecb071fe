{{- /*
A Machine that kept the hook could never be deleted. This runs after the uninstall,
when no controller is left to put hooks back, and so needs an account of its own.
*/}}
{{- if eq .Values.platform "cluster-api" }}
{{- $name := print (include "quorate.name" .) "-release-hooks" }}
{{- $annotations := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "quorate.labels" . | nindent 4 }}
  annotations: {{ toJson $annotations }}
{{- $grant := dict "root" . "account" $name "annotations" $annotations }}
{{- include "quorate.grant" (merge (dict "purpose" "lease" "namespace" .Release.Namespace "rules" (include "quorate.rules.lease" .)) $grant) }}
{{- range default (list "") .Values.clusterAPI.namespaces }}
{{- include "quorate.grant" (merge (dict "purpose" "machines" "namespace" . "rules" (include "quorate.rules.release" $)) $grant) }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "quorate.labels" . | nindent 4 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $annotations | toJson }}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "quorate.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      securityContext: {runAsNonRoot: true, runAsUser: 65532}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: release-hooks
          {{- include "quorate.container" . | nindent 10 }}
          args:
            - controller
            - release-hooks
            {{- include "quorate.shardArgs" . | nindent 12 }}
{{- end }}
