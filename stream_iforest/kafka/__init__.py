"""The service: Kafka in, Kafka out. Start reading at `shift.py`.

service, group      stay in the consumer group, and keep a shift going on what it assigns
shift               feed -> detector -> outbox -> delivery, for each `partition`
watch, monitor      tell the outside how it goes
state/              take a partition over, from its committed offset and snapshots
readers/            only read, for `check`, `explain`, `init` and `dashboard`
wire/, registry/    speak to the brokers, and to the Schema Registry
"""
