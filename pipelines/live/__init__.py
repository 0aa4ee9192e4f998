"""Continuous pooling of a growing folder or a Kafka topic."""
