{{- $labels := merge (include "quorate.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "quorate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {{- include "quorate.selector" . | nindent 6 }}
  # Pods are scraped whether or not they are Ready, as they may not be without the API server.
  podMetricsEndpoints:
    - port: metrics
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "quorate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if and .Values.monitoring.alerts (.Values.backup).enabled }}
{{- $hours := int .Values.backup.staleAfterHours }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "quorate.name" . }}-backup
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  groups:
    - name: quorate-backup
      rules:
        {{- range $name, $workload := include "quorate.backupJobs" . | fromYaml }}
        {{- $job := printf "{namespace=%q, cronjob=%q}" $.Release.Namespace $name }}
        - alert: QuorateBackupStale
          # Only a recent success, or a new CronJob, silences it. Missing metrics do not.
          expr: >-
            absent(time() - kube_cronjob_status_last_successful_time{{ $job }} < {{ $hours }} * 3600
            or time() - kube_cronjob_created{{ $job }} < {{ $hours }} * 3600)
          for: 15m
          labels: {severity: critical, namespace: {{ quote $.Release.Namespace }}, cronjob: {{ quote $name }}}
          annotations:
            summary: "The etcd of {{ default "this cluster" $workload }} has had no backup for {{ $hours }} hours"
            description: "The log of the CronJob's last Pod says why. If the Jobs succeed, kube-state-metrics is not reporting them."
        {{- end }}
{{- end }}
