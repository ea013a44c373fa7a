# For Compose, where a service's name resolves to each of its containers.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: headrace-gateway
    dns_sd_configs: [{names: [gateway], type: A, port: 7070}]
  - job_name: headrace-worker
    dns_sd_configs: [{names: [worker], type: A, port: 7071}]
  - job_name: headrace-archiver
    dns_sd_configs: [{names: [archiver], type: A, port: 7072}]
