"""Plain processing logic, and the runtime that runs it on Kafka."""
