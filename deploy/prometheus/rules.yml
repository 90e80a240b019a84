groups:
  - name: framelore
    interval: 10s
    rules:
      # The gauge misses a watch that begins and ends between two scrapes, and the counter shows it. A counter's first
      # sample has no increase, so one that is new, as after a restart, counts as soon as it is above 0.
      - alert: FrameloreWatchActive
        expr: |
          framelore_watch_active == 1
          or increase(framelore_watch_fired_total[2m]) > 0
          or (framelore_watch_fired_total > 0 and time() - framelore_watch_fired_created < 120)
        labels:
          severity: info
        annotations:
          summary: "The watch {{ $labels.watch }} fired on {{ $labels.stream }}."

      - alert: FrameloreWatchBroken
        expr: framelore_watch_broken == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The watch {{ $labels.watch }} does not work. `framelore watch` shows why."

      # A stream that is paused, has ended or was removed has no such series.
      - alert: FrameloreStreamDown
        expr: framelore_stream_up == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "The stream {{ $labels.stream }} is down. `framelore streams` gives the cause."

      # Key frames and memory are deferred for minutes before anything of them is lost.
      - alert: FrameloreFallingBehind
        expr: |
          framelore_stream_lag_seconds{stage=~"sight|hearing"} > 10
          or framelore_stream_lag_seconds{stage=~"key_frames|memory"} > 900
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.stream }}: {{ $labels.stage }} is {{ $value | humanizeDuration }} behind."

      # Captions are shed whenever it is busy. Key frames that are shed for long are thinned out for good.
      - alert: FrameloreOverloaded
        expr: framelore_shedding{work!="captions"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The streams lag, and {{ $labels.work }} give way."

      - alert: FrameloreModelServerAway
        expr: framelore_model_server_up == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The model server of {{ $labels.endpoint }} is away, or refuses its settings."

      - alert: FrameloreTokenBudgetSpent
        expr: framelore_token_budget_spent == 1
        labels:
          severity: warning
        annotations:
          summary: "Today's tokens for {{ $labels.use }} are spent."

      - alert: FrameloreDiskNearlyFull
        expr: framelore_disk_free_bytes < 2e9 or framelore_disk_free_bytes < 0.05 * framelore_disk_size_bytes
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The data folder's disk has {{ $value | humanize }}B left."

      - alert: FrameloreDeletingEarly
        expr: increase(framelore_shed_bytes_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: "For lack of room on the disk, {{ $labels.kind }} are deleted before their time."

      - alert: FrameloreRecordingStopped
        expr: framelore_recording_stopped == 1
        labels:
          severity: critical
        annotations:
          summary: "The disk is nearly full, so no video is recorded. Make room on it, or remove pins."

      - alert: FrameloreDeletionWaiting
        expr: framelore_deletion_wait_seconds > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.stream }}: old {{ $labels.kind }} will be deleted in {{ $value | humanizeDuration }}.
            `framelore streams keep {{ $labels.stream }}` stops that.

      # The counter is new after each start, and a clock is often set before the first scrape.
      - alert: FrameloreClockJumped
        expr: |
          increase(framelore_clock_jumps_total[1h]) > 0
          or (framelore_clock_jumps_total > 0 unless framelore_clock_jumps_total offset 1h)
        labels:
          severity: warning
        annotations:
          summary: "The clock of {{ $labels.instance }} has jumped. Check that it is right."

      # It is easily forgotten, and what was promised to be deleted then stays.
      - alert: FrameloreStreamKept
        expr: framelore_stream_kept == 1
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "Nothing of {{ $labels.stream }} is deleted for its age, until `framelore streams release`."

      - alert: FrameloreForgetUnfinished
        expr: framelore_forget_unfinished > 0
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: What was to be forgotten is still on the disk. The log says why.

      # "unknown" is an answer, not a failure.
      - alert: FrameloreAnswersFailing
        expr: |
          sum without (status, method) (increase(framelore_questions_total{status="error"}[10m]))
            / sum without (status, method) (increase(framelore_questions_total[10m])) > 0.25
          and sum without (status, method) (increase(framelore_questions_total{status="error"}[10m])) >= 3
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last 10 minutes' questions ended in an error."

      - alert: FrameloreAlertsUndelivered
        expr: framelore_alerts_waiting > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} alerts wait for {{ $labels.target }}."

      # Without the daemon, none of the others can fire.
      - alert: FrameloreUnreachable
        expr: up{job="framelore"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "framelore at {{ $labels.instance }} can't be scraped."
