{{- if (.Values.backup).enabled }}
{{- $backup := .Values.backup }}
{{- $fleet := eq .Values.platform "cluster-api" }}
{{- $account := print (include "quorate.name" .) "-backup" }}
{{- if eq (empty $backup.store) (empty $backup.claimName) }}
{{- fail "backup needs either backup.store or backup.claimName" }}
{{- end }}
{{- if eq $fleet (empty $backup.workloadClusters) }}
{{- fail "backup.workloadClusters is needed for the platform cluster-api, and applies to no other" }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "quorate.labels" . | nindent 4 }}
  annotations: {{ toJson $backup.serviceAccountAnnotations }}
{{- $grant := dict "root" . "account" $account }}
{{- if not $fleet }}
{{- include "quorate.grant" (merge (dict "purpose" "nodes" "namespace" "" "rules" (include "quorate.rules.nodes" .)) $grant) }}
{{- with include "quorate.rules.system" . }}
{{- include "quorate.grant" (merge (dict "purpose" "system" "namespace" "kube-system" "rules" .) $grant) }}
{{- end }}
{{- end }}

{{- range $name, $workload := include "quorate.backupJobs" . | fromYaml }}
{{- if $workload }}
{{- include "quorate.grant" (merge (dict "purpose" (base $workload) "namespace" (dir $workload) "rules" (include "quorate.rules.workload" (base $workload))) $grant) }}
{{- end }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "quorate.labels" $ | nindent 4 }}
spec:
  schedule: {{ quote $backup.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # The last try comes after the lock of a killed Pod has expired.
      backoffLimit: 3
      # A Pod that cannot start must not hold up every later Job.
      activeDeadlineSeconds: 7200
      template:
        metadata:
          labels: {{- include "quorate.labels" $ | nindent 12 }}
          annotations: {{ toJson $.Values.podAnnotations }}
        spec:
          serviceAccountName: {{ $account }}
          restartPolicy: Never
          {{- include "quorate.pod" $ | nindent 10 }}
            {{- if $backup.claimName }}
            fsGroup: 65532
            fsGroupChangePolicy: OnRootMismatch
            {{- end }}
          affinity:
            {{- with $.Values.affinity }}
            {{- toYaml . | nindent 12 }}
            {{- else }}
            {{- include "quorate.nodeAffinity" $ | nindent 12 }}
            {{- end }}
          containers:
            - name: backup
              {{- include "quorate.container" $ | nindent 14 }}
              args:
                - backup
                - save
                - {{ printf "%s/%s" (default "/backups" $backup.store | trimSuffix "/") $workload | trimSuffix "/" | quote }}
                - --platform={{ $.Values.platform }}
                - --keep={{ int $backup.keep }}
                - --timeout=1h
                {{- with $workload }}
                - --workload-cluster={{ . }}
                {{- end }}
                {{- include "quorate.etcdArgs" $ | nindent 16 }}
                {{- range $backup.encryptTo }}
                - --encrypt-to={{ . }}
                {{- end }}
                {{- with $backup.s3.endpoint }}
                - {{ printf "--s3-endpoint=%s" . | quote }}
                {{- end }}
                {{- if $backup.s3.caConfigMap }}
                - --s3-cacert=/s3/ca.crt
                {{- end }}
                {{- if $backup.s3.instanceCredentials }}
                - --s3-instance-credentials
                {{- end }}
                {{- range $backup.extraArgs }}
                - {{ quote . }}
                {{- end }}
              {{- with $backup.s3.secretName }}
              envFrom:
                - secretRef: {name: {{ quote . }}}
              {{- end }}
              volumeMounts:
                - {name: scratch, mountPath: /tmp}
                {{- if $backup.claimName }}
                - {name: store, mountPath: /backups}
                {{- end }}
                {{- if $backup.s3.caConfigMap }}
                - {name: s3-ca, mountPath: /s3, readOnly: true}
                {{- end }}
                {{- include "quorate.etcdMounts" $ | nindent 16 }}
          volumes:
            - {name: scratch, emptyDir: {}}
            {{- with $backup.claimName }}
            - {name: store, persistentVolumeClaim: {claimName: {{ quote . }}}}
            {{- end }}
            {{- with $backup.s3.caConfigMap }}
            - {name: s3-ca, configMap: {name: {{ quote . }}}}
            {{- end }}
            {{- include "quorate.etcdVolumes" $ | nindent 12 }}
{{- end }}
{{- end }}
