{{- $monitoring := .Values.monitoring }}
{{- $labels := merge (include "headrace.labels" . | fromYaml) $monitoring.labels }}
{{- if $monitoring.serviceMonitor }}
{{- range $role := include "headrace.roles" . | splitList " " }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "headrace.name" $ }}-{{ $role }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels:
      {{- include "headrace.selector" (list $ $role) | nindent 6 }}
  endpoints:
    - port: http
      interval: 15s
      {{- if and (eq $role "gateway") $.Values.gateway.tlsSecret }}
      scheme: https
      tlsConfig: {{ toJson $monitoring.gatewayTlsConfig }}
      {{- end }}
{{- end }}
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "headrace.name" . }}
  labels: {{ toJson $labels }}
spec: {{ .Files.Get "files/alerts.yaml" | fromYaml | toJson }}
{{- end }}
{{- if $monitoring.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "headrace.name" . }}-dashboards
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  {{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
  headrace-{{ base $path }}: {{ $.Files.Get $path | toJson }}
  {{- end }}
{{- end }}
