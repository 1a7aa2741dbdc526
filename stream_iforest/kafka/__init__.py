"""The service: Kafka in, Kafka out."""
