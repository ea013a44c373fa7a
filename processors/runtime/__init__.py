"""Runs partitions on Kafka: the Faust app, its RocksDB table, and the commit."""
