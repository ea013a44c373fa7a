# For a Strimzi Kafka called my-cluster in the same namespace, with simple authorization and a TLS listener on 9093.
strimziCluster: my-cluster
kafka:
  bootstrap: my-cluster-kafka-bootstrap:9093
  caSecret: my-cluster-cluster-ca-cert
  # For a listener with scram-sha-512 authentication. SSL suits one with tls authentication.
  protocol: SASL_SSL
