{{- if .Values.strimziCluster }}
{{- $acls := .Files.Get "files/acls.yaml" | fromYaml }}
{{- range $role := include "headrace.roles" . | splitList " " }}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  {{- include "headrace.metadata" (list $ $role) | nindent 2 }}
    strimzi.io/cluster: {{ quote $.Values.strimziCluster }}
spec:
  authentication:
    type: {{ hasPrefix "SASL" $.Values.kafka.protocol | ternary "scram-sha-512" "tls" }}
  authorization:
    type: simple
    acls:
      {{- range $acl := get $acls $role }}
      {{- range $acl.names }}
      - resource:
          type: {{ $acl.type }}
          name: {{ printf "%s.%s" $.Values.kafka.prefix (trimSuffix "*" .) | quote }}
          patternType: {{ hasSuffix "*" . | ternary "prefix" "literal" }}
        operations: {{ toJson $acl.operations }}
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}
