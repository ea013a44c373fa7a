{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- range $role := include "headrace.roles" . | splitList " " }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "headrace.metadata" (list $ $role) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "headrace.selector" (list $ $role) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- /* An empty `from` would mean everyone. */}}
    {{- with $policy.monitoringFrom }}
    - ports: [{port: http}]
      from: {{ toJson . }}
    {{- end }}
    {{- if eq $role "gateway" }}
    - ports: [{port: http}]
      from: {{ toJson $policy.gatewayFrom }}
    {{- if and $.Values.norikra.enabled $policy.norikraFrom }}
    - ports: [{port: norikra}, {port: norikra-http}]
      from: {{ toJson $policy.norikraFrom }}
    {{- end }}
    {{- else if eq $role "worker" }}
    - ports: [{port: http}]
      from:
        - podSelector:
            matchLabels:
              {{- include "headrace.selector" (list $ "gateway") | nindent 14 }}
    {{- end }}
{{- end }}
{{- end }}
