{{- if not .Values.adminKeySecret }}
{{- $earlier := lookup "v1" "Secret" .Release.Namespace (include "headrace.adminKeySecret" .) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "headrace.metadata" (list . "admin") | nindent 2 }}
data:
  admin-key: {{ dig "data" "admin-key" (randAlphaNum 48 | b64enc) $earlier }}
{{- end }}
