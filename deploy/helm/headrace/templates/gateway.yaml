{{- $both := list . "gateway" }}
{{- $norikra := .Values.norikra }}
{{- $key := dict "name" (include "headrace.adminKeySecret" .) "key" "admin-key" }}
{{- $pod := dict "chart" . "role" "gateway" "settings" (dict "NORIKRA_PORT" "0" "NORIKRA_HTTP_PORT" "0") }}
{{- $_ := set $pod "env" (list (dict "name" "HEADRACE_ADMIN_KEY" "valueFrom" (dict "secretKeyRef" $key))) }}
{{- with .Values.gateway.tlsSecret }}
{{- $_ := merge $pod (dict "https" true "secrets" (dict "tls" .)) }}
{{- $_ := merge $pod.settings (dict "TLS_CERT" "/etc/headrace/tls/tls.crt" "TLS_KEY" "/etc/headrace/tls/tls.key") }}
{{- end }}
{{- if $norikra.enabled }}
{{- $host := printf "%s-norikra" (include "headrace.name" .) }}
{{- $names := printf "%[1]s %[1]s.%[2]s %[1]s.%[2]s.svc %[1]s.%[2]s.svc.cluster.local" $host .Release.Namespace }}
{{- $_ := set $pod "ports" (dict "norikra" $norikra.port "norikra-http" $norikra.httpPort) }}
{{- $_ := mergeOverwrite $pod.settings (dict
  "NORIKRA_HOST" .Values.listenAddress
  "NORIKRA_PORT" $norikra.port
  "NORIKRA_HTTP_PORT" $norikra.httpPort
  "NORIKRA_APP" $norikra.app
  "NORIKRA_NAME" $names
) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "headrace.metadata" $both | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "headrace.selector" $both | nindent 6 }}
  template:
    {{- include "headrace.pod" $pod | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "headrace.metadata" $both | nindent 2 }}
spec:
  type: {{ .Values.gateway.serviceType }}
  selector:
    {{- include "headrace.selector" $both | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.gateway.port }}, targetPort: http}
{{- if $norikra.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "headrace.metadata" (list . "norikra") | nindent 2 }}
spec:
  selector:
    {{- include "headrace.selector" $both | nindent 4 }}
  ports:
    - {name: norikra, port: {{ $norikra.port }}, targetPort: norikra}
    - {name: norikra-http, port: {{ $norikra.httpPort }}, targetPort: norikra-http}
{{- end }}
