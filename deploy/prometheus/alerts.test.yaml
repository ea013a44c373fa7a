# promtool test rules deploy/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: all is well, through a restart of the worker and a brief suspension
    interval: 1m
    input_series:
      - {series: 'headrace_info{role="gateway"}', values: 1x30}
      - {series: headrace_kafka_up, values: 1x9 0 1x20}
      - {series: headrace_partitions, values: 8x30}
      - {series: 'headrace_worker_partitions{state="serving"}', values: 8x9 stale 0 8x19}
      - {series: headrace_worker_lag_seconds, values: 0x10 120 70 0x17}
      - {series: 'headrace_worker_commit_seconds_bucket{le="0.1"}', values: 0+600x30}
      - {series: 'headrace_worker_commit_seconds_bucket{le="+Inf"}', values: 0+600x30}
      - {series: process_start_time_seconds, values: 0x30}
      - {series: headrace_worker_expired_records_total, values: 0x30}
      - {series: headrace_events_accepted_total, values: 0+1000x30}
      - {series: headrace_events_rejected_total, values: 0+40x30}
      - {series: 'headrace_http_request_seconds_count{route="/v1/bids", status="200"}', values: 0+100x30}
      - {series: 'headrace_http_request_seconds_count{route="/readyz", status="503"}', values: 0+6x30}
      - {series: headrace_query_suspended, values: 0x9 1 0x20}
      - {series: headrace_query_rejected_total, values: 0x9 5x20}
      # The count moves to another worker along with its partition.
      - {series: 'headrace_query_gauge_dropped_rows_total{instance="a"}', values: 70x9 stale}
      - {series: 'headrace_query_gauge_dropped_rows_total{instance="b"}', values: _x10 70x20}
      - {series: 'headrace_bids_total{outcome="priced"}', values: 0+990x30}
      - {series: 'headrace_bids_total{outcome="degraded"}', values: 0+10x30}
      - {series: headrace_model_failures_total, values: 0x9 1x20}
      - {series: headrace_archiver_failures_total, values: 0x9 3x20}
      - {series: headrace_archiver_expired_records_total, values: 0x30}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []

  - name: all is wrong
    interval: 1m
    input_series:
      - {series: 'headrace_info{role="gateway"}', values: 1x5 stale}
      - {series: headrace_kafka_up, values: 0x30}
      - {series: headrace_partitions, values: 8x30}
      - {series: 'headrace_worker_partitions{state="serving"}', values: 7x30}
      - {series: headrace_worker_lag_seconds, values: 0+10x30}
      - {series: 'headrace_worker_commit_seconds_bucket{le="2.5"}', values: 0+90x30}
      - {series: 'headrace_worker_commit_seconds_bucket{le="5"}', values: 0+100x30}
      - {series: 'headrace_worker_commit_seconds_bucket{le="+Inf"}', values: 0+100x30}
      - {series: headrace_worker_expired_records_total, values: 0x9 5x20}
      - {series: headrace_events_accepted_total, values: 0+1000x30}
      - {series: headrace_events_rejected_total, values: 0+60x30}
      - {series: 'headrace_http_request_seconds_count{route="/v1/bids", status="200"}', values: 0+100x30}
      - {series: 'headrace_http_request_seconds_count{route="/v1/bids", status="503"}', values: 0+2x30}
      - {series: headrace_query_suspended, values: 1x30}
      - {series: headrace_query_rejected_total, values: 0+1x30}
      - {series: headrace_query_gauge_dropped_rows_total, values: 0+1x30}
      - {series: 'headrace_bids_total{outcome="priced"}', values: 0+970x30}
      - {series: 'headrace_bids_total{outcome="degraded"}', values: 0+30x30}
      - {series: headrace_model_failures_total, values: 0+1x30}
      - {series: headrace_archiver_failures_total, values: 0+1x30}
      - {series: headrace_archiver_expired_records_total, values: 0x9 5x20}
    promql_expr_test:
      - expr: &firing count by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="HeadraceNoGateway"}', value: 1}
          - {labels: '{alertname="HeadraceKafkaAway"}', value: 1}
          - {labels: '{alertname="HeadracePartitionsUnserved"}', value: 1}
          - {labels: '{alertname="HeadraceLagHigh"}', value: 1}
          - {labels: '{alertname="HeadraceCommitsSlow"}', value: 1}
          - {labels: '{alertname="HeadraceEventsLost"}', value: 1}
          - {labels: '{alertname="HeadraceManyRejections"}', value: 1}
          - {labels: '{alertname="HeadraceServerErrors"}', value: 1}
          - {labels: '{alertname="HeadraceQuerySuspended"}', value: 1}
          - {labels: '{alertname="HeadraceQueryRejecting"}', value: 1}
          - {labels: '{alertname="HeadraceGaugesCapped"}', value: 1}
          - {labels: '{alertname="HeadraceBidsDegraded"}', value: 1}
          - {labels: '{alertname="HeadraceModelFailing"}', value: 1}
          - {labels: '{alertname="HeadraceArchiverFailing"}', value: 1}
          - {labels: '{alertname="HeadraceArchiveGap"}', value: 1}

  - name: one installation has no worker at all, beside a sound one
    interval: 1m
    input_series:
      - {series: 'headrace_partitions{namespace="sound"}', values: 8x10}
      - {series: 'headrace_worker_partitions{namespace="sound", state="serving"}', values: 8x10}
      - {series: 'headrace_partitions{namespace="idle", instance="a"}', values: 8x10}
      - {series: 'headrace_partitions{namespace="idle", instance="b"}', values: 8x10}
    alert_rule_test:
      - alertname: HeadracePartitionsUnserved
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: idle, severity: critical}
            exp_annotations:
              summary: No worker serves 8 of the partitions. Their events wait in Kafka, and results are late.
              action: >-
                Run `headrace status`. Wait for partitions that are restoring. If they have no worker, start one, and
                read why the last one ended in its log.

  - name: a loss is found at the start, before the first scrape
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{instance="worker"}', values: 0x70}
      - {series: 'headrace_worker_expired_records_total{instance="worker"}', values: 5x70}
      - {series: 'process_start_time_seconds{instance="archiver"}', values: 0x70}
      - {series: 'headrace_archiver_expired_records_total{instance="archiver"}', values: 5x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="HeadraceEventsLost"}', value: 1}
          - {labels: '{alertname="HeadraceArchiveGap"}', value: 1}
      - expr: *firing
        eval_time: 70m
        exp_samples: []
