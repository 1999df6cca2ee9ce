# Example alerts for the metrics of `fastpkt-collect --metrics FILE`, which node_exporter's textfile
# collector serves. Add this file to rule_files in prometheus.yml, and adjust the thresholds.
# Prometheus must scrape every collector that a sender can reach, and each id must name one sender.
groups:
  - name: fastpkt-collect
    rules:
      # A collector that was killed leaves its last metrics behind, and those must not be believed.
      - record: instance:fastpkt_collect_running:fresh
        expr: fastpkt_collect_running == 1 and time() - fastpkt_collect_updated_timestamp_seconds < 120

      # A collector writes `unfinished` only for the hosts that it reads now.
      - record: id:fastpkt_collect_last_heard_timestamp_seconds:max
        expr: max by (id) (fastpkt_collect_last_heard_timestamp_seconds and fastpkt_collect_unfinished)

      - alert: FastpktCollectorStopped
        expr: fastpkt_collect_running == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The collector on {{ $labels.instance }} has ended. Start it, or delete its metrics file.

      - alert: FastpktCollectorStale
        expr: fastpkt_collect_running == 1 unless instance:fastpkt_collect_running:fresh
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The collector on {{ $labels.instance }} was killed, hangs, or cannot write its metrics.

      - alert: FastpktCollectorMissing
        expr: max_over_time(fastpkt_collect_running[1d]) unless fastpkt_collect_running
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The metrics of the collector on {{ $labels.instance }} can no longer be scraped.

      # A sender may move between collectors. Only the collector that heard it last can judge it.
      - alert: FastpktSenderGone
        expr: |
          min by (id) (
            fastpkt_collect_unfinished
            and fastpkt_collect_last_heard_timestamp_seconds
              >= on (id) group_left id:fastpkt_collect_last_heard_timestamp_seconds:max
            and on (instance) instance:fastpkt_collect_running:fresh
          ) == 1
          unless on (id) (
            fastpkt_collect_connected == 1 and on (instance) instance:fastpkt_collect_running:fresh
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The sender {{ $labels.id }} has not ended its run, and no collector hears from it.

      # The count falls when a gap is withdrawn, which increase() would take for a restart.
      - alert: FastpktGap
        expr: fastpkt_collect_gaps_total > min_over_time(fastpkt_collect_gaps_total[15m])
        labels: {severity: warning}
        annotations:
          summary: Packets of {{ $labels.id }} are missing. Its gaps.log on {{ $labels.instance }} says why.

      - alert: FastpktStorageFailing
        expr: fastpkt_collect_storage_failed == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The collector on {{ $labels.instance }} cannot store the packets of {{ $labels.id }}.

      - alert: FastpktSenderBacklog
        expr: fastpkt_collect_lag_seconds > 60 and fastpkt_collect_connected == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Packets wait at {{ $labels.id }} for over a minute. Its link or its collector is too slow.

      - alert: FastpktClockOffset
        expr: abs(fastpkt_collect_clock_offset_seconds) > 1 and fastpkt_collect_connected == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The clocks of {{ $labels.id }} and {{ $labels.instance }} differ by over a second.

      - alert: FastpktKafkaUnreachable
        expr: fastpkt_collect_kafka_connected == 0 and instance:fastpkt_collect_running:fresh
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The collector on {{ $labels.instance }} cannot reach any Kafka broker.

      # A collector that only stands by has the lag 0.
      - alert: FastpktKafkaStalled
        expr: |
          (fastpkt_collect_kafka_connected == 1 unless fastpkt_collect_kafka_lag_messages)
          and instance:fastpkt_collect_running:fresh
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The collector on {{ $labels.instance }} reaches Kafka, but not its group or its partitions. See its log.

      - alert: FastpktKafkaLag
        expr: fastpkt_collect_kafka_lag_messages > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The collector on {{ $labels.instance }} is far behind Kafka. Add a collector to its group.

      # A collector finds most expired messages as it starts, before its first scrape.
      - alert: FastpktKafkaExpired
        expr: |
          increase(fastpkt_collect_kafka_expired_messages_total[15m]) > 0
          or (fastpkt_collect_kafka_expired_messages_total > 0
              unless fastpkt_collect_kafka_expired_messages_total offset 15m)
        labels: {severity: critical}
        annotations:
          summary: Kafka removed messages before {{ $labels.instance }} had read them. Raise the topic's retention.

      - alert: FastpktKafkaSkipped
        expr: |
          increase(fastpkt_collect_kafka_skipped_messages_total[15m]) > 0
          or (fastpkt_collect_kafka_skipped_messages_total > 0
              unless fastpkt_collect_kafka_skipped_messages_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: The collector on {{ $labels.instance }} skips foreign or damaged messages in its topic.

      # It is no trouble if --max-disk will stop the growth with 1 GB to spare.
      - alert: FastpktDiskNearlyFull
        expr: |
          fastpkt_collect_disk_free_bytes
            < 0.1 * (fastpkt_collect_disk_free_bytes + fastpkt_collect_disk_used_bytes) + 1e9
          unless fastpkt_collect_disk_free_bytes
            > fastpkt_collect_disk_limit_bytes - fastpkt_collect_disk_used_bytes + 1e9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The collector's disk on {{ $labels.instance }} is nearly full. Set or lower --max-disk.

      # Put the history that you want in place of 24 hours. It must be less than --max-age.
      - alert: FastpktHistoryShort
        expr: |
          time() - fastpkt_collect_oldest_packet_timestamp_seconds < 24 * 3600
          and increase(fastpkt_collect_deleted_files_total[1h]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The disk limits on {{ $labels.instance }} leave {{ $labels.id }} less than a day of packets.

      - alert: FastpktLiveStreamMisses
        expr: increase(fastpkt_collect_live_missed_packets_total{cause!="upstream"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The live stream on {{ $labels.instance }} misses packets of {{ $labels.id }} ({{ $labels.cause }}).
