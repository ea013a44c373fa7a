# The transaction study. Each transaction passes three systems, and each of them reports it with a timestamp.
#   headrace apply examples/study.yaml

streams:
  TxnEventA: {key: transactionId}  # timestamp, customerId
  TxnEventB: {key: transactionId}  # timestamp
  TxnEventC: {key: transactionId}  # timestamp, supplierId

queries:
  # One event for each complete transaction.
  combined: |
    insert into CombinedEvent(transactionId, customerId, supplierId, latencyAC, latencyBC, latencyAB)
    select C.transactionId, customerId, supplierId,
      C.timestamp - A.timestamp, C.timestamp - B.timestamp, B.timestamp - A.timestamp
    from TxnEventA.win:time(30 minutes) A, TxnEventB.win:time(30 minutes) B, TxnEventC.win:time(30 minutes) C
    where A.transactionId = B.transactionId and B.transactionId = C.transactionId

  # The same with its three timestamps. The two statements share their windows.
  combined_times: |
    select C.transactionId as transactionId, customerId, supplierId,
      A.timestamp as timestampA, B.timestamp as timestampB, C.timestamp as timestampC
    from TxnEventA.win:time(30 minutes) A, TxnEventB.win:time(30 minutes) B, TxnEventC.win:time(30 minutes) C
    where A.transactionId = B.transactionId and B.transactionId = C.transactionId

  # The summaries give a row at every change. Add `output last every 1 sec` for fewer.
  # `gauges` also gives their numbers to Prometheus, for the dashboard deploy/grafana/dashboards/study.json.
  totals:
    gauges: true
    epl: |
      select min(latencyAC) as minLatencyAC, max(latencyAC) as maxLatencyAC, avg(latencyAC) as avgLatencyAC
      from CombinedEvent.win:time(30 minutes)

  by_customer:
    gauges: 5000  # series, three for each customer
    epl: |
      select customerId, min(latencyAC) as minLatencyAC, max(latencyAC) as maxLatencyAC, avg(latencyAC) as avgLatencyAC
      from CombinedEvent.win:time(30 minutes)
      group by customerId

  by_supplier:
    gauges: true
    epl: |
      select supplierId, min(latencyAC) as minLatency, max(latencyAC) as maxLatency, avg(latencyAC) as avgLatency
      from CombinedEvent.win:time(30 minutes)
      group by supplierId

  # An alarm for each A or B that leaves its window with no C. Without `rstream` it would fire as each A arrives.
  missing: |
    insert rstream into MissingPart
    select rstream coalesce(A.transactionId, B.transactionId) as transactionId, A.customerId as customerId
    from TxnEventA.win:time(30 minutes) A
      full outer join TxnEventC.win:time(60 minutes) C on A.transactionId = C.transactionId
      full outer join TxnEventB.win:time(30 minutes) B on B.transactionId = C.transactionId
    where C.transactionId is null

  # One alarm for each transaction: the first of those above.
  missing_once: |
    select transactionId, customerId
    from MissingPart.win:time(30 minutes)
    group by transactionId
    having count(*) = 1

  # How many transactions went missing lately. One that had both its A and its B gave two rows, and counts once.
  missing_count:
    gauges: true
    epl: select count(distinct transactionId) as transactions from MissingPart.win:time(30 minutes)
