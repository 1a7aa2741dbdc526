"""Speaking to the brokers: connections, topics, permissions, and reading and writing batches."""
