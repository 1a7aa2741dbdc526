"""Everything that touches Kafka. Each line imports only those below it.

service/, readers/   `run`; and `check`, `explain`, `init` and `dashboard`, which only read
state/               what the service leaves in Kafka: committed offsets and snapshots
wire/, registry/     speaking to the brokers, and to the Schema Registry
credentials          what both of those log in with
"""
