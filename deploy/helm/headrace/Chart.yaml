apiVersion: v2
name: headrace
description: Exactly-once event-stream processing on Kafka, with continuous EPL queries
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
