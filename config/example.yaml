# yaml-language-server: $schema=schemas/config.schema.json
#
#   stream-iforest check --config config/example.yaml
#   stream-iforest run --config config/example.yaml
#
# Only the broker and the topic are needed. docs/settings.md lists every setting.

kafka:
  bootstrap_servers: localhost:9092
  # exactly_once writes the records and the offsets in one transaction.
  delivery: at_least_once
  # A secured cluster. ${...} is read from the environment.
  # tls: {ca_file: /etc/kafka/ca.pem}
  # sasl: {mechanism: SCRAM-SHA-512, username: stream-iforest, password: "${KAFKA_PASSWORD}"}

input:
  topic: payments
  # json, msgpack, avro, protobuf, otlp or influx.
  format: json
  # The field that holds event time. With it, a backtest gives the same alerts as the service.
  time: time

# Fields and their kinds are inferred. Leave some out with `ignore`, or name them all:
# fields: {amount: number, currency: category, gateway.latency_ms: number}
ignore: [customer.age]

# Judge each payment against its own merchant's past. The topic must be keyed by this field.
entity: merchant

# Also score how many payments a merchant has in a minute, and their sum in an hour.
windows:
  - {count: true, over: 1m}
  - {sum: amount, over: 1h}

# Watch rates, shares and quantiles for each currency too, beside the topic and each merchant.
rollups: [{by: currency}]

# A faster gateway is no problem, nor is one that is only a little slower.
rules: [{field: gateway.latency_ms, direction: high, min_change: 20%}]

# Problems during the nightly batch are recorded and not sent.
mutes: [{cron: "0 2 * * *", for: 30m}]

# Who is told of problems. These URLs are secrets, so read them from the environment.
# notify: {apprise: "${SLACK_URL:-}", page: {alertmanager: "${ALERTMANAGER_URL:-}"}}

alerts:
  # How many problems a healthy day may open. It sets the threshold, and caps nothing.
  false_alarms_per_day: 4
  # A change that lasts this long is learned, and its incident closes.
  new_normal_after: 2h
  # Only these values may appear in alerts. Without `include`, an alert holds the whole event.
  include: [id, merchant, amount, currency]

metrics:
  # /metrics, /healthz and /readyz. In a container, use 0.0.0.0:9464.
  listen: 127.0.0.1:9464
