# Everything on one machine, with Prometheus and Grafana. See docs/deploy.md.
name: headrace

x-role: &role
  image: headrace:0.1.0
  build: {context: .., dockerfile: deploy/Dockerfile}
  pull_policy: build
  restart: unless-stopped
  stop_grace_period: 1m
  read_only: true
  tmpfs: [/tmp]
  depends_on:
    kafka: {condition: service_healthy}

x-settings: &settings
  HEADRACE_KAFKA: kafka:19092
  HEADRACE_HOST: 0.0.0.0  # of the container; only the ports listed below reach the machine

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: MACHINE://:9092,SERVICES://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: MACHINE://127.0.0.1:9092,SERVICES://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: MACHINE:PLAINTEXT,SERVICES:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: SERVICES
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 1m
      start_period: 2m
      start_interval: 3s

  gateway:
    <<: *role
    command: [gateway]
    ports: ["127.0.0.1:7070:7070"]
    environment:
      <<: *settings
      HEADRACE_ADMIN_KEY: ${HEADRACE_ADMIN_KEY:?set it to a long random text}

  worker:
    <<: *role
    command: [worker]
    volumes: ["state:/var/lib/headrace"]
    environment:
      <<: *settings
      HEADRACE_DATA_DIR: /var/lib/headrace/state
      HEADRACE_ADVERTISED_HOST: worker

  archiver:
    <<: *role
    command: [archiver]
    volumes: ["archive:/var/lib/headrace"]
    environment:
      <<: *settings
      HEADRACE_ARCHIVE: /var/lib/headrace/archive
      HEADRACE_INSTANCE: archiver

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards:ro
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to the password for Grafana's user admin}
      GF_ANALYTICS_REPORTING_ENABLED: "false"

volumes:
  kafka:
  state:
  archive:
  prometheus:
