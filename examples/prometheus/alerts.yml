# Alert rules for rbfcast. Name this file under `rule_files` in prometheus.yml, and scrape /metrics as the job `rbfcast`.
# Every API process reports the same for what is in the database, hence `max`.
groups:
  - name: rbfcast-series
    rules:
      # By the time of the last alarm, since a high score may come and go between two scrapes.
      - alert: SeriesAnomaly
        expr: time() - max by (model, item) (rbfcast_series_alarm_timestamp_seconds) < 600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} {{ $labels.item }} has had an anomaly in the last ten minutes"
      - alert: SeriesStrangeForLong
        expr: max by (model, item) (rbfcast_series_score) >= 4
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "The last reading of {{ $labels.model }} {{ $labels.item }} has been an alarm for 15 minutes"
      - alert: SeriesStale
        expr: max by (model, item) (rbfcast_series_stale) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} {{ $labels.item }} needs a refit"

  - name: rbfcast-service
    rules:
      - alert: RbfcastDown
        expr: up{job="rbfcast"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: RbfcastDatabaseDown
        expr: rbfcast_database_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database"
      - alert: RbfcastNoWorkers
        expr: max(rbfcast_fits_queued) > 0 and max(rbfcast_workers) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Fits are queued, and no worker is alive
      - alert: RbfcastFitsFailing
        expr: max by (code) (increase(rbfcast_fits_failed_total[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "A fit failed with {{ $labels.code }}"
      - alert: RbfcastWebhooksLate
        expr: max(rbfcast_webhooks_oldest_seconds) > 900
        labels:
          severity: critical
        annotations:
          summary: An event has waited over 15 minutes for the webhook receiver
      - alert: RbfcastWebhooksAbandoned
        expr: max(increase(rbfcast_webhooks_abandoned_total[1h])) > 0
        labels:
          severity: critical
        annotations:
          summary: An event was never delivered; see the log
