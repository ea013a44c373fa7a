{{- $settings := dict "DATA_DIR" "/var/lib/headrace/state" "STANDBY_REPLICAS" (toString .Values.worker.standbyReplicas) }}
{{- $address := include "headrace.fromField" (list "HEADRACE_ADVERTISED_HOST" "status.podIP") | fromYaml }}
{{- $set := dict "chart" . "role" "worker" "settings" $settings "env" (list $address) "keepsData" true }}
{{- if not .Values.autoscaling.enabled }}
{{- $_ := set $set "replicas" .Values.worker.replicas }}
{{- end }}
{{ include "headrace.statefulSet" $set }}
