# A whole stack on one machine, watching made-up payments. From the project's root:
#   DASHBOARD_TOKEN=$(openssl rand -hex 16) docker compose -f deploy/compose.yaml up --build
name: stream-iforest

x-ours: &ours
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  cap_drop: [ALL]
  volumes: ["./settings.yaml:/etc/stream-iforest/settings.yaml:ro"]
  depends_on:
    topic: {condition: service_completed_successfully}

services:
  detector:
    <<: *ours
    command: [run, --config, /etc/stream-iforest/settings.yaml]
    stop_grace_period: 20s

  dashboard:
    <<: *ours
    command: [dashboard, --config, /etc/stream-iforest/settings.yaml, --listen, "0.0.0.0:8464"]
    environment:
      STREAM_IFOREST_DASHBOARD_TOKEN: ${DASHBOARD_TOKEN:?choose a token of 16 or more characters}
    ports: ["127.0.0.1:8464:8464"]

  # Remove this one to send events of your own, to localhost:9092.
  payments:
    <<: *ours
    entrypoint: [python, -m, stream_iforest.demo, "kafka:19092"]
    init: true

  kafka:
    image: &kafka apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]

  # Waits for the broker, and makes the input topic.
  topic:
    image: *kafka
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic payments --partitions 4
    depends_on: [kafka]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    volumes: ["./prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro"]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/dashboard.json
    volumes:
      - ./grafana/datasources.yml:/etc/grafana/provisioning/datasources/datasources.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/dashboards.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/dashboard.json:ro
    ports: ["127.0.0.1:3000:3000"]
