{{- $fleet := eq .Values.platform "cluster-api" }}
{{- $fromHost := not (or $fleet .Values.etcd.secretName) }}
{{- $hostNetwork := ternary .Values.hostNetwork (eq .Values.platform "kops") (kindIs "bool" .Values.hostNetwork) }}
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
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      hostNetwork: {{ $hostNetwork }}
      # etcd's names are the host's to resolve, and cluster DNS may be what is down.
      dnsPolicy: {{ ternary "ClusterFirst" "Default" $fleet }}
      securityContext:
        {{- if $fromHost }}
        # Only root may read the host's etcd key. The container has no capabilities.
        runAsUser: 0
        {{- else }}
        runAsNonRoot: true
        runAsUser: 65532
        {{- end }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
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
        {{- if not $fleet }}
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
        {{- end }}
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
            - --metrics-bind-address=:{{ .Values.ports.metrics }}
            - --health-probe-bind-address=:{{ .Values.ports.health }}
            {{- include "quorate.shardArgs" . | nindent 12 }}
            {{- if not $fleet }}
            - --cacert=/etcd/ca.crt
            - --cert=/etcd/tls.crt
            - --key=/etcd/tls.key
            {{- end }}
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
      {{- if $fromHost }}
          volumeMounts:
            - {name: etcd-ca, mountPath: /etcd/ca.crt, readOnly: true}
            - {name: etcd-cert, mountPath: /etcd/tls.crt, readOnly: true}
            - {name: etcd-key, mountPath: /etcd/tls.key, readOnly: true}
      volumes:
        {{- range $file, $path := include "quorate.hostPaths" . | fromYaml }}
        - name: etcd-{{ $file }}
          hostPath: {path: {{ quote $path }}, type: File}
        {{- end }}
      {{- else if not $fleet }}
          volumeMounts:
            - {name: etcd, mountPath: /etcd, readOnly: true}
      volumes:
        - name: etcd
          secret: {secretName: {{ quote .Values.etcd.secretName }}}
      {{- end }}
