# promtool test rules examples/prometheus/alerts_test.yml
# Each alert is checked at a time when it is quiet, and at one when it fires.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'rbfcast_series_alarm_timestamp_seconds{model="fleet",item="db",instance="a"}', values: _x9 600x50}
      - {series: 'rbfcast_series_alarm_timestamp_seconds{model="fleet",item="db",instance="b"}', values: _x9 600x50}
      - {series: 'rbfcast_series_score{model="fleet",item="db"}', values: 1x9 6x50}
      - {series: 'rbfcast_series_score{model="fleet",item="web"}', values: 1x9 6 1x49}
      - {series: 'rbfcast_series_stale{model="fleet",item="db"}', values: 0x9 1x50}
      - {series: 'up{job="rbfcast",instance="a"}', values: 1x9 0x50}
      - {series: 'rbfcast_database_up{instance="b"}', values: 1x9 0x50}
      - {series: 'rbfcast_fits_queued', values: 3x60}
      - {series: 'rbfcast_workers', values: 2x9 0x50}
      - {series: 'rbfcast_fits_failed_total{code="fit_timeout"}', values: 0x9 1x50}
      - {series: 'rbfcast_webhooks_oldest_seconds', values: 0+60x60}
      - {series: 'rbfcast_webhooks_abandoned_total', values: 0x9 1x50}
    alert_rule_test:
      - {alertname: SeriesAnomaly, eval_time: 25m}
      - alertname: SeriesAnomaly
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, model: fleet, item: db}
            exp_annotations: {summary: "fleet db has had an anomaly in the last ten minutes"}
      - {alertname: SeriesStrangeForLong, eval_time: 20m}
      - alertname: SeriesStrangeForLong
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical, model: fleet, item: db}
            exp_annotations: {summary: "The last reading of fleet db has been an alarm for 15 minutes"}
      - {alertname: SeriesStale, eval_time: 30m}
      - alertname: SeriesStale
        eval_time: 41m
        exp_alerts:
          - exp_labels: {severity: warning, model: fleet, item: db}
            exp_annotations: {summary: "fleet db needs a refit"}
      - {alertname: RbfcastDown, eval_time: 11m}
      - alertname: RbfcastDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, job: rbfcast, instance: a}
            exp_annotations: {summary: "a does not answer"}
      - {alertname: RbfcastDatabaseDown, eval_time: 11m}
      - alertname: RbfcastDatabaseDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b}
            exp_annotations: {summary: "b cannot reach its database"}
      - {alertname: RbfcastNoWorkers, eval_time: 12m}
      - alertname: RbfcastNoWorkers
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Fits are queued, and no worker is alive"}
      - {alertname: RbfcastFitsFailing, eval_time: 8m}
      - alertname: RbfcastFitsFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, code: fit_timeout}
            exp_annotations: {summary: "A fit failed with fit_timeout"}
      - {alertname: RbfcastWebhooksLate, eval_time: 14m}
      - alertname: RbfcastWebhooksLate
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "An event has waited over 15 minutes for the webhook receiver"}
      - {alertname: RbfcastWebhooksAbandoned, eval_time: 8m}
      - alertname: RbfcastWebhooksAbandoned
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "An event was never delivered; see the log"}
