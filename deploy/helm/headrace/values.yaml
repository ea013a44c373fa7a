image:
  # Built from deploy/Dockerfile, and pushed to your registry.
  repository: headrace
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

kafka:
  # Required: host:port, separated by commas.
  bootstrap: ""
  # Starts the name of every topic, group and transactional id.
  prefix: headrace
  # The most workers that can share the load. It counts only at the first start; see docs/operations.md.
  partitions: 32
  # PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.
  protocol: PLAINTEXT
  # Under SASL: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
  mechanism: SCRAM-SHA-512
  # A Secret with the brokers' authority as ca.crt. Empty for the system's authorities.
  caSecret: ""

# A Secret with the key that has every right, as admin-key. Empty makes one, which needs `helm install` and not `helm template`.
adminKeySecret: ""

# What the pods listen on; "::" in an IPv6 cluster.
listenAddress: 0.0.0.0
# json or text.
logFormat: json

gateway:
  replicas: 2
  port: 7070
  serviceType: ClusterIP
  # A kubernetes.io/tls Secret. With it, the gateway serves only HTTPS.
  tlsSecret: ""
  # Under SASL, the user, whose Secret has password. Under SSL, a Secret with user.crt and user.key gives mutual TLS.
  kafkaUser: ""
  kafkaSecret: ""
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 1Gi}
  # Further variables (docs/settings.md), and the usual fields of a pod. Workers and the archiver take the same.
  env: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  serviceAccountName: ""

worker:
  # Not used under autoscaling.
  replicas: 2
  port: 7071
  # How many other workers keep a warm copy of each partition.
  standbyReplicas: 1
  # Holds a worker's own partitions and its standbys. See docs/sizing.md.
  storage: 20Gi
  # Empty for the cluster's default.
  storageClass: ""
  kafkaUser: ""
  kafkaSecret: ""
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 4Gi}
  env: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  serviceAccountName: ""

archiver:
  enabled: true
  # More than one needs a url.
  replicas: 1
  port: 7072
  # Such as s3://bucket/headrace, for which the image needs s3fs. Empty keeps the archive on a volume.
  url: ""
  storage: 100Gi
  storageClass: ""
  kafkaUser: ""
  kafkaSecret: ""
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi}
  env: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  serviceAccountName: ""

# Norikra's ports ask for no key, so they get a Service of their own inside the cluster.
norikra:
  enabled: false
  port: 26571
  httpPort: 26578
  app: default

# Each list holds NetworkPolicy peers.
networkPolicy:
  enabled: true
  # Who reaches the gateway's port. Empty for everyone, as requests need a key.
  gatewayFrom: []
  # Who reaches Norikra's ports. Empty for nobody.
  norikraFrom: []
  # Who reaches every role's /metrics.
  monitoringFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

# Needs KEDA. Scales the workers by the lag of the events topic.
autoscaling:
  enabled: false
  # At least 1, since timers fire without input.
  minReplicas: 2
  maxReplicas: 8
  # Waiting records for each worker. A record holds one partition's share of a batch.
  lagThreshold: 5000
  # A worker goes only after the lag has been low for this long, as its state has to move.
  scaleDownSeconds: 900

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # By which your Prometheus selects them.
  labels: {}
  # How Prometheus verifies a gateway that has a tlsSecret.
  gatewayTlsConfig: {}
  # ConfigMaps for Grafana's dashboard sidecar.
  dashboards: false

# The name of a Strimzi Kafka in this namespace. Each role then gets a KafkaUser with the least ACLs, and uses its Secret.
strimziCluster: ""
