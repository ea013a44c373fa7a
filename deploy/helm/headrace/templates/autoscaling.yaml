{{- if .Values.autoscaling.enabled }}
{{- $both := list . "worker" }}
{{- $name := printf "%s-worker" (include "headrace.name" .) }}
{{- $kafka := .Values.kafka }}
{{- $login := include "headrace.login" $both | fromYaml }}
{{- $references := list }}
{{- with $kafka.caSecret }}
{{- $references = append $references (dict "parameter" "ca" "name" . "key" "ca.crt") }}
{{- end }}
{{- if $login.sasl }}
{{- $user := dict "parameter" "username" "name" (printf "%s-scaler" (include "headrace.name" .)) "key" "username" }}
{{- $references = concat $references (list $user (dict "parameter" "password" "name" $login.secret "key" "password")) }}
{{- else if $login.secret }}
{{- $references = append $references (dict "parameter" "cert" "name" $login.secret "key" "user.crt") }}
{{- $references = append $references (dict "parameter" "key" "name" $login.secret "key" "user.key") }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "headrace.metadata" $both | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ $name }}}
  minReplicaCount: {{ .Values.autoscaling.minReplicas }}
  maxReplicaCount: {{ .Values.autoscaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: {{ .Values.autoscaling.scaleDownSeconds }}
          # One at a time, so that a partition's owner and its standby never go together.
          policies: [{type: Pods, value: 1, periodSeconds: 300}]
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: {{ quote $kafka.bootstrap }}
        consumerGroup: {{ printf "%s.workers" $kafka.prefix | quote }}
        topic: {{ printf "%s.events" $kafka.prefix | quote }}
        lagThreshold: {{ int .Values.autoscaling.lagThreshold | quote }}
        offsetResetPolicy: earliest
        tls: {{ hasSuffix "SSL" $kafka.protocol | ternary "enable" "disable" }}
        {{- if $login.sasl }}
        sasl: {{ get (dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512") $kafka.mechanism }}
        {{- end }}
{{- if $references }}
      authenticationRef: {name: {{ $name }}}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "headrace.metadata" $both | nindent 2 }}
spec:
  secretTargetRef: {{ toJson $references }}
{{- end }}
{{- if $login.sasl }}
---
# KEDA reads the user's name only from a Secret.
apiVersion: v1
kind: Secret
metadata:
  {{- include "headrace.metadata" (list . "scaler") | nindent 2 }}
data:
  username: {{ b64enc $login.user }}
{{- end }}
{{- end }}
