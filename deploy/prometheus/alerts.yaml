# Nothing here depends on the names of jobs. Installations are told apart by the label `namespace`, where there is one.
groups:
  - name: headrace-pipeline
    rules:
      - alert: HeadraceNoGateway
        expr: |
          max by (namespace) (max_over_time(headrace_info{role="gateway"}[1h]))
            unless max by (namespace) (headrace_info{role="gateway"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway answers Prometheus, so events and bids are probably being refused.
          action: Read the last lines of the gateway's log, mend what they name, and start it again.

      - alert: HeadraceKafkaAway
        expr: headrace_kafka_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The gateway {{ $labels.instance }} cannot reach Kafka. Writes get 503, and bids no prices."
          action: Check the brokers, the network to them and the gateway's Kafka credentials. It reconnects by itself.

      - alert: HeadracePartitionsUnserved
        expr: |
          max by (namespace) (headrace_partitions)
            - (sum by (namespace) (headrace_worker_partitions{state="serving"})
               or 0 * max by (namespace) (headrace_partitions))
            > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker serves {{ $value }} of the partitions. Their events wait in Kafka, and results are late."
          action: >-
            Run `headrace status`. Wait for partitions that are restoring. If they have no worker, start one, and read
            why the last one ended in its log.

      - alert: HeadraceLagHigh
        expr: max by (namespace) (headrace_worker_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Events have been waiting {{ $value | humanizeDuration }} for a worker."
          action: >-
            Run `headrace status`. If all partitions lag, add workers. If one does, look for a hot key, or for a query
            that runs on one partition. The dashboard Queries shows which query takes the CPU.

      - alert: HeadraceCommitsSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, le) (rate(headrace_worker_commit_seconds_bucket[5m]))) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The slowest commits take {{ $value | humanizeDuration }}, which delays every result."
          action: Check the brokers' load and in-sync replicas, and the speed of the workers' disks.

      - alert: HeadraceEventsLost
        expr: |
          sum by (namespace) (increase(headrace_worker_expired_records_total[1h])) > 0
            or sum by (namespace) (headrace_worker_expired_records_total > 0 and time() - process_start_time_seconds < 3600)
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted events before a worker read them, so results lack them.
          action: >-
            Raise the retention of the events topic. The worker's log names the offsets. If the archiver kept up, the
            archive has the events, and `headrace archive replay` sends them again.

      - alert: HeadraceManyRejections
        expr: |
          sum by (namespace) (rate(headrace_events_rejected_total[5m]))
            > 0.05 * sum by (namespace) (rate(headrace_events_accepted_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The gateways refuse more than one event for every twenty that they accept.
          action: The replies to the producer give each reason. Look for a producer or a stream that has just changed.

      - alert: HeadraceServerErrors
        expr: |
          sum by (namespace) (rate(headrace_http_request_seconds_count{status=~"5..", route!="/readyz"}[5m]))
            > 0.01 * sum by (namespace) (rate(headrace_http_request_seconds_count[5m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than 1% of requests end in a server error.
          action: >-
            The dashboard Pipeline shows the status. 503 means that Kafka or a worker is away or too slow; 500 has a
            trace in the gateway's log.

  - name: headrace-queries
    rules:
      - alert: HeadraceQuerySuspended
        expr: max by (namespace, app, query) (headrace_query_suspended) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Query {{ $labels.query }} of app {{ $labels.app }} is suspended, and skips its events."
          action: >-
            `headrace status` gives the reason. If it passed a limit, shorten its windows or raise the limit. Then
            resume it.

      - alert: HeadraceQueryRejecting
        expr: sum by (namespace, app, query) (rate(headrace_query_rejected_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Query {{ $labels.query }} of app {{ $labels.app }} keeps failing on events, and leaves them out."
          action: "`headrace rejected` shows the events and reasons. Mend the producer or the query."

      - alert: HeadraceGaugesCapped
        expr: max by (namespace, app, query) (increase(headrace_query_gauge_dropped_rows_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Query {{ $labels.query }} of app {{ $labels.app }} has more groups than its gauges may show."
          action: Raise the query's `gauges`, or group by something coarser. Its result topic has every row.

  - name: headrace-bidding
    rules:
      - alert: HeadraceBidsDegraded
        expr: |
          sum by (namespace) (rate(headrace_bids_total{outcome="degraded"}[5m]))
            / sum by (namespace) (rate(headrace_bids_total[5m]))
            > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of bid requests get no prices."
          action: >-
            The dashboard Bidding shows the cause. For `worker`, check the workers' CPU and `headrace status`. For
            `kafka`, check the brokers' latency.

      - alert: HeadraceModelFailing
        expr: sum by (namespace, app, model) (rate(headrace_model_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Model {{ $labels.model }} of app {{ $labels.app }} keeps failing, and its scores are left out."
          action: Check that its inputs have the types that it was trained on, or put its last version back.

  - name: headrace-archive
    rules:
      - alert: HeadraceArchiverFailing
        expr: sum by (namespace) (rate(headrace_archiver_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The archiver cannot write. Events wait in Kafka, for as long as it keeps them.
          action: The archiver's /readyz and its log name the cause, such as a full disk. It goes on by itself.

      - alert: HeadraceArchiveGap
        expr: |
          sum by (namespace) (increase(headrace_archiver_expired_records_total[1h])) > 0
            or sum by (namespace) (headrace_archiver_expired_records_total > 0 and time() - process_start_time_seconds < 3600)
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted events before they were archived.
          action: Raise the retention of the events topic, and find what held the archiver up. Its log names the offsets.
