{{/* Leaves room for a role, and for the hash that a StatefulSet adds in a label. */}}
{{- define "headrace.name" -}}
{{- contains "headrace" .Release.Name | ternary .Release.Name (printf "%s-headrace" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "headrace.instance" -}}
app.kubernetes.io/name: headrace
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "headrace.labels" -}}
{{ include "headrace.instance" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{/* The templates below take a list of the chart and a role. */}}
{{- define "headrace.selector" -}}
{{ include "headrace.instance" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "headrace.metadata" -}}
name: {{ include "headrace.name" (first .) }}-{{ last . }}
labels:
  {{- include "headrace.labels" (first .) | nindent 2 }}
  app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Its user and Secret for Kafka, as YAML. */}}
{{- define "headrace.login" -}}
{{- $ := first . }}
{{- $role := get $.Values (last .) }}
{{- $made := empty $.Values.strimziCluster | ternary "" (printf "%s-%s" (include "headrace.name" $) (last .)) }}
{{- $sasl := hasPrefix "SASL" $.Values.kafka.protocol }}
{{- $user := $role.kafkaUser | default $made }}
{{- $secret := $role.kafkaSecret | default $made }}
{{- if and $sasl (not (and $user $secret)) }}
{{- fail (printf "kafka.protocol %s needs %s.kafkaUser and %s.kafkaSecret" $.Values.kafka.protocol (last .) (last .)) }}
{{- end }}
{{- if and (eq $.Values.kafka.protocol "PLAINTEXT") (or $user $secret $.Values.kafka.caSecret) }}
{{- fail "a Kafka user, Secret or authority needs another kafka.protocol than PLAINTEXT" }}
{{- end }}
{{- dict "sasl" $sasl "user" $user "secret" $secret | toYaml }}
{{- end }}

{{- define "headrace.roles" -}}
gateway worker{{ if .Values.archiver.enabled }} archiver{{ end }}
{{- end }}

{{- define "headrace.adminKeySecret" -}}
{{- .Values.adminKeySecret | default (printf "%s-admin" (include "headrace.name" .)) -}}
{{- end }}
