"""Data files of the local Kafka broker."""
