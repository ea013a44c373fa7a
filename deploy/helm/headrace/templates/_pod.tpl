{{/* A role's pod. Takes chart, role, and the role's own settings, env, ports, mounts and volumes. */}}
{{- define "headrace.pod" -}}
{{- $values := .chart.Values }}
{{- $own := get $values .role }}
{{- $both := list .chart .role }}
{{- $login := include "headrace.login" $both | fromYaml }}
{{- $scheme := .https | default false | ternary "HTTPS" "HTTP" }}
{{- $settings := dict
  "KAFKA" (required "set kafka.bootstrap to your brokers" $values.kafka.bootstrap)
  "KAFKA_PROTOCOL" $values.kafka.protocol
  "PREFIX" $values.kafka.prefix
  "PARTITIONS" $values.kafka.partitions
  "HOST" $values.listenAddress
  "PORT" $own.port
  "LOG_FORMAT" $values.logFormat
}}
{{- $secrets := .secrets | default dict }}
{{- with $values.kafka.caSecret }}
{{- $_ := set $secrets "kafka-ca" . }}
{{- $_ := set $settings "KAFKA_CA" "/etc/headrace/kafka-ca/ca.crt" }}
{{- end }}
{{- with $login.secret }}
{{- $_ := set $secrets "kafka-user" . }}
{{- if $login.sasl }}
{{- $_ := merge $settings (dict "KAFKA_USER" $login.user "KAFKA_MECHANISM" $values.kafka.mechanism "KAFKA_PASSWORD_FILE" "/etc/headrace/kafka-user/password") }}
{{- else }}
{{- $_ := merge $settings (dict "KAFKA_CERT" "/etc/headrace/kafka-user/user.crt" "KAFKA_KEY" "/etc/headrace/kafka-user/user.key") }}
{{- end }}
{{- end -}}
metadata:
  labels:
    {{- include "headrace.selector" $both | nindent 4 }}
  annotations: {{ toJson $own.podAnnotations }}
spec:
  # A Service called headrace would otherwise set HEADRACE_PORT.
  enableServiceLinks: false
  automountServiceAccountToken: false
  {{- with $own.serviceAccountName }}
  serviceAccountName: {{ quote . }}
  {{- end }}
  terminationGracePeriodSeconds: 90
  imagePullSecrets: {{ toJson $values.image.pullSecrets }}
  nodeSelector: {{ toJson $own.nodeSelector }}
  tolerations: {{ toJson $own.tolerations }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "headrace.selector" $both | nindent 10 }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: {{ .role }}
      image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .chart.Chart.AppVersion | toString) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: [headrace, {{ .role }}]
      env:
        {{- range $name, $value := mergeOverwrite $settings .settings }}
        - {name: HEADRACE_{{ $name }}, value: {{ quote $value }}}
        {{- end }}
        {{- range concat (.env | default list) $own.env }}
        - {{ toJson . }}
        {{- end }}
      ports:
        - {name: http, containerPort: {{ $own.port }}}
        {{- range $name, $port := .ports }}
        - {name: {{ $name }}, containerPort: {{ $port }}}
        {{- end }}
      startupProbe:
        httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 2
        timeoutSeconds: 5
        failureThreshold: 90
      livenessProbe:
        httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
        timeoutSeconds: 10
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 5
        timeoutSeconds: 5
      {{- if eq .role "gateway" }}
      lifecycle:
        # Requests still come until every node has heard that the pod is going.
        preStop:
          exec: {command: [sleep, "5"]}
      {{- end }}
      resources: {{ toJson $own.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if .keepsData }}
        - {name: data, mountPath: /var/lib/headrace}
        {{- end }}
        {{- range $name, $_ := $secrets }}
        - {name: {{ $name }}, mountPath: /etc/headrace/{{ $name }}, readOnly: true}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- range $name, $secret := $secrets }}
    - {name: {{ $name }}, secret: {secretName: {{ quote $secret }}, defaultMode: 288}}  # 0440
    {{- end }}
{{- end }}

{{/* A role whose pods have names and volumes of their own. Takes the same, and replicas unless something else sets them. */}}
{{- define "headrace.statefulSet" -}}
{{- $own := get .chart.Values .role }}
{{- $both := list .chart .role -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "headrace.metadata" $both | nindent 2 }}
spec:
  {{- if hasKey . "replicas" }}
  replicas: {{ .replicas }}
  {{- end }}
  serviceName: {{ include "headrace.name" .chart }}-{{ .role }}
  # One that waits for a restore must not hold the others up. Updates still go one by one.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "headrace.selector" $both | nindent 6 }}
  template:
    {{- include "headrace.pod" . | nindent 4 }}
  {{- if .keepsData }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $own.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $own.storage }}}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "headrace.metadata" $both | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "headrace.selector" $both | nindent 4 }}
  ports:
    - {name: http, port: {{ $own.port }}, targetPort: http}
{{- end }}

{{- define "headrace.fromField" -}}
{{- dict "name" (first .) "valueFrom" (dict "fieldRef" (dict "fieldPath" (last .))) | toYaml -}}
{{- end }}
