"""Speaking to the brokers: connections, topics and raw record batches."""
