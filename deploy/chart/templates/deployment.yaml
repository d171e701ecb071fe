apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "quorate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "quorate.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # A surge would find no free port on a host's network.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {{- include "quorate.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "quorate.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "quorate.name" . }}
      {{- include "quorate.pod" . | nindent 6 }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "quorate.selector" $ | nindent 20 }}
        {{- include "quorate.nodeAffinity" $ | nindent 8 }}
        {{- end }}
      containers:
        - name: controller
          {{- include "quorate.container" . | nindent 10 }}
          args:
            - controller
            - --platform={{ .Values.platform }}
            - --dead-after={{ .Values.deadAfter }}
            - --min-tolerance={{ .Values.minTolerance }}
            - --dry-run={{ .Values.dryRun }}
            {{- if .Values.defrag }}
            - --defrag
            {{- end }}
            {{- if .Values.drainGuard }}
            - --drain-guard={{ .Release.Namespace }}/{{ include "quorate.guardName" . }}
            {{- end }}
            - --metrics-bind-address=:{{ .Values.ports.metrics }}
            - --health-probe-bind-address=:{{ .Values.ports.health }}
            {{- if ne .Values.platform "cluster-api" }}
            # That outlasts a restart of the container, as an emptyDir does. But kubectl drain would stop at one of those.
            - --state-dir=/dev/shm
            {{- end }}
            {{- include "quorate.shardArgs" . | nindent 12 }}
            {{- include "quorate.etcdArgs" . | nindent 12 }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.ports.metrics }}}
            - {name: health, containerPort: {{ .Values.ports.health }}}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
          volumeMounts: {{- include "quorate.etcdMounts" . | nindent 12 }}
      volumes: {{- include "quorate.etcdVolumes" . | nindent 8 }}
