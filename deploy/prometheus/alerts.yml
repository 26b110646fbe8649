groups:
  - name: actionmine
    rules:
      - alert: ActionmineStalled
        # A throttling site has an alert of its own.
        expr: |
          sum by (instance) (increase(actionmine_stage_videos_total{stage=~"download|encode"}[15m])) == 0
          and on (instance) actionmine_running{command="scrape"} == 1
          unless on (instance) actionmine_paused_sites{reason="throttled"} > 0
          or on (instance, command)
          actionmine_running == 1 and on (instance, command)
          label_replace(increase(actionmine_stage_videos_total[15m]), "command", "$1", "stage", "(.*)") == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: No video has been finished for 30 minutes. Check `ray status` and the job's log.
      - alert: ActionmineScrapeStopped
        expr: |
          actionmine_backlog_videos{step="scrape"} > 0
          and on (instance) actionmine_running{command="scrape"} == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A scrape has ended with {{ $value }} videos left. Read its log and submit it again.
      - alert: ActionmineThrottled
        expr: avg_over_time(actionmine_paused_sites{reason="throttled"}[15m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A site throttles most of the time. Lower --videos-per-hour, or add --cookies or --proxy.
      - alert: ActionmineFailureSpike
        # A steady share of any list is gone or restricted. The other reasons can be fixed.
        expr: |
          sum by (instance) (increase(actionmine_failures_total{reason!~"gone|restricted"}[30m]))
          > on (instance) 10 + 0.1 * increase(actionmine_stage_videos_total{stage="download"}[30m])
          or
          sum by (instance) (increase(actionmine_failures_total[30m]))
          > on (instance) 10 + 0.5 * increase(actionmine_stage_videos_total{stage="download"}[30m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Many videos fail. `actionmine status` has the reasons.
      - alert: ActionmineRefreshStale
        # Two nightly ticks. A refresh can scrape for weeks, so one at work is not stale.
        expr: |
          time() - actionmine_last_success_timestamp_seconds{command="refresh"} > 50 * 3600
          unless on (instance) actionmine_running == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No refresh has succeeded for 50 hours. Check the schedule.
      - alert: ActionmineRefreshFailed
        expr: actionmine_last_refresh{outcome="failed"} == 1
        labels: {severity: warning}
        annotations:
          summary: The latest refresh failed. `actionmine status` has its error.
      - alert: ActionmineModelRejected
        expr: actionmine_model_rejected == 1
        labels: {severity: info}
        annotations:
          summary: The latest training gave no better model. Look at `actionmine report`.
      - alert: ActionmineBlind
        expr: |
          up{job="actionmine"} == 0
          or actionmine_store_up == 0
          or time() - actionmine_store_read_timestamp_seconds > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The exporter is down or cannot read the store, so no other alert can fire.
