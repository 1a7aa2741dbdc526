"""The service on real Kafka, beside its peers. Linux only, as it reads CPU and memory in /proc.

It uses the broker in KAFKA_BOOTSTRAP_SERVERS, or starts one of its own.
"""
