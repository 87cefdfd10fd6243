# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="headroom", instance="a"}', values: 1 0x30}
      - {series: 'up{job="other", instance="b"}', values: 0x30}
      - {series: 'headroom_healthy{instance="a"}', values: 0x30}
      - {series: 'headroom_healthy{instance="starting"}', values: 0x5 1x25}
      - {series: 'headroom_has_room{instance="a"}', values: 1x10 0x20}
      - {series: 'headroom_sources{instance="a", kind="docker", state="unreadable"}', values: 1x30}
      - {series: 'headroom_sources{instance="a", kind="layout", state="ok"}', values: 1x30}
      - {series: 'headroom_jobs{instance="a", state="waiting"}', values: 2x30}
      - {series: 'headroom_jobs{instance="b", state="running"}', values: 2x30}
    alert_rule_test:
      - {eval_time: 3m, alertname: HeadroomAgentDown}
      - eval_time: 10m
        alertname: HeadroomAgentDown
        exp_alerts:
          - exp_labels: {severity: warning, job: headroom, instance: a}
            exp_annotations: {summary: "Nothing keeps the disks of a free. See: systemctl status headroom"}
      - eval_time: 20m
        alertname: HeadroomUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The agent on a cannot be relied on to prune. Its /healthz says why.}
      - {eval_time: 12m, alertname: HeadroomCannotMakeRoom}
      - eval_time: 20m
        alertname: HeadroomCannotMakeRoom
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a stays below its low watermark. See what holds the disk: headroom prune --dry-run"}
      - eval_time: 20m
        alertname: HeadroomSourceUnreadable
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: docker, state: unreadable}
            exp_annotations: {summary: "A docker source on a is not being pruned. See: headroom doctor"}
      - eval_time: 20m
        alertname: HeadroomJobsWaiting
        exp_alerts:
          - exp_labels: {severity: info, instance: a, state: waiting}
            exp_annotations: {summary: Jobs keep waiting for room on a.}

  # Both disks fill at the same rate: one with cache, the other with what no prune can free.
  - interval: 5m
    input_series:
      - {series: 'headroom_filesystem_available_bytes{instance="cache", mountpoint="/"}', values: 900-5x100}
      - {series: 'headroom_filesystem_reclaimable_bytes{instance="cache", mountpoint="/"}', values: 0+5x100}
      - {series: 'headroom_filesystem_low_watermark_bytes{instance="cache", mountpoint="/"}', values: 150x100}
      - {series: 'headroom_filesystem_available_bytes{instance="leak", mountpoint="/"}', values: 900-5x100}
      - {series: 'headroom_filesystem_reclaimable_bytes{instance="leak", mountpoint="/"}', values: 0x100}
      - {series: 'headroom_filesystem_low_watermark_bytes{instance="leak", mountpoint="/"}', values: 150x100}
    alert_rule_test:
      - eval_time: 8h
        alertname: HeadroomRoomRunningOut
        exp_alerts:
          - exp_labels: {severity: warning, instance: leak, mountpoint: /}
            exp_annotations: {summary: "What cannot be pruned will fill / on leak within a day. See: headroom du --other"}
