"""What `check`, `explain`, `init` and `dashboard` ask of Kafka. They change nothing there."""
