# The detector of compose.yaml.
kafka:
  bootstrap_servers: kafka:19092
input:
  topic: payments
  time: time
entity: merchant
metrics:
  listen: 0.0.0.0:9464
