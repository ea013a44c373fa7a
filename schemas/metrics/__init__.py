"""Every Prometheus metric, in a module for each role. A test holds the table in docs/monitoring.md to them."""
