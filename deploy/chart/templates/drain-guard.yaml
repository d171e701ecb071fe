{{- if and .Values.drainGuard (eq .Values.platform "cluster-api") }}
{{- fail "drainGuard is for the cluster that the chart is installed in, so it cannot go with platform=cluster-api" }}
{{- end }}
{{- if and .Values.drainGuard (not .Values.dryRun) }}
{{- $selector := include "quorate.selector" . | fromYaml | merge (dict "app.kubernetes.io/component" "drain-guard") }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "quorate.guardName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "quorate.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/description: >-
      Holds the drain of a control-plane Node until etcd can spare it. The Node's Events say why.
      Delete this budget to let every drain go ahead unchecked.
spec:
  # More than there ever are, so no guard is evicted. The controller deletes one whose Node may go.
  minAvailable: 100
  selector:
    matchLabels: {{ toJson $selector }}
---
apiVersion: v1
kind: PodTemplate
metadata:
  name: {{ include "quorate.guardName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "quorate.labels" . | nindent 4 }}
template:
  metadata:
    labels: {{ toJson $selector }}
  spec:
    priorityClassName: {{ .Values.priorityClassName | quote }}
    imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
    # It uses no network, and must start where the Pods' is broken. With a Secret, the namespace may forbid that.
    hostNetwork: {{ empty .Values.etcd.secretName }}
    automountServiceAccountToken: false
    tolerations: [{operator: Exists}]
    securityContext: {runAsNonRoot: true, runAsUser: 65532}
    containers:
      - name: guard
        {{- $small := dict "requests" (dict "cpu" "1m" "memory" "16Mi") "limits" (dict "memory" "128Mi") }}
        {{- include "quorate.container" (dict "Chart" .Chart "Values" (dict "image" .Values.image "resources" $small)) | nindent 8 }}
        args: [controller, guard]
{{- end }}
