groups:
  - name: headroom
    rules:
      - alert: HeadroomAgentDown
        expr: up{job="headroom"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nothing keeps the disks of {{ $labels.instance }} free. See: systemctl status headroom"

      - alert: HeadroomUnhealthy
        expr: headroom_healthy == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} cannot be relied on to prune. Its /healthz says why."

      - alert: HeadroomCannotMakeRoom
        expr: headroom_has_room == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} stays below its low watermark. See what holds the disk: headroom prune --dry-run"

      # Cache that can be pruned counts as room, so a disk that merely cycles between its watermarks is no alert.
      - alert: HeadroomRoomRunningOut
        expr: |
          predict_linear((headroom_filesystem_available_bytes + headroom_filesystem_reclaimable_bytes)[6h:5m], 24 * 3600)
            < headroom_filesystem_low_watermark_bytes
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "What cannot be pruned will fill {{ $labels.mountpoint }} on {{ $labels.instance }} within a day. See: headroom du --other"

      - alert: HeadroomSourceUnreadable
        expr: headroom_sources{state="unreadable"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} source on {{ $labels.instance }} is not being pruned. See: headroom doctor"

      - alert: HeadroomJobsWaiting
        expr: headroom_jobs{state="waiting"} > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Jobs keep waiting for room on {{ $labels.instance }}."
