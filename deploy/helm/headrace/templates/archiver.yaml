{{- with .Values.archiver }}
{{- if .enabled }}
{{- if and (gt (int .replicas) 1) (not .url) }}
{{- fail "several archivers need archiver.url, or each would keep a part of the archive on its own volume" }}
{{- end }}
{{- $settings := dict "ARCHIVE" (.url | default "/var/lib/headrace/archive") }}
{{- $instance := include "headrace.fromField" (list "HEADRACE_INSTANCE" "metadata.name") | fromYaml }}
{{ include "headrace.statefulSet" (dict "chart" $ "role" "archiver" "settings" $settings "env" (list $instance) "keepsData" (not .url) "replicas" .replicas) }}
{{- end }}
{{- end }}
