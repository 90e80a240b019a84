# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 10s

tests:
  - name: a watch alerts for as long as it is active
    interval: 1m
    input_series:
      - {series: 'framelore_watch_active{watch="car",stream="drive"}', values: 0x4 1x9 0x9}
      - {series: 'framelore_watch_fired_total{watch="car",stream="drive"}', values: 0x4 1x19}
      - {series: 'framelore_watch_fired_created{watch="car",stream="drive"}', values: 0x24}
    alert_rule_test:
      - {eval_time: 4m, alertname: FrameloreWatchActive}
      - eval_time: 14m
        alertname: FrameloreWatchActive
        exp_alerts: &car
          - exp_labels: {severity: info, watch: car, stream: drive}
            exp_annotations: {summary: The watch car fired on drive.}
      - {eval_time: 16m, alertname: FrameloreWatchActive}

  - name: a watch that is over before the next scrape alerts
    interval: 1m
    input_series:
      - {series: 'framelore_watch_active{watch="car",stream="drive"}', values: 0x20}
      - {series: 'framelore_watch_fired_total{watch="car",stream="drive"}', values: 0x4 1x15}
      - {series: 'framelore_watch_fired_created{watch="car",stream="drive"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 5m30s, alertname: FrameloreWatchActive, exp_alerts: *car}
      - {eval_time: 8m, alertname: FrameloreWatchActive}

  - name: so does one that was made, fired and ended before its first scrape, and again after a restart
    interval: 1m
    input_series:
      - {series: 'framelore_watch_active{watch="car",stream="drive"}', values: _x5 0x20}
      - {series: 'framelore_watch_fired_total{watch="car",stream="drive"}', values: _x5 1x20}
      - {series: 'framelore_watch_fired_created{watch="car",stream="drive"}', values: _x5 250x9 850x10}
    alert_rule_test:
      - {eval_time: 5m30s, alertname: FrameloreWatchActive, exp_alerts: *car}
      - {eval_time: 8m, alertname: FrameloreWatchActive}
      - {eval_time: 15m30s, alertname: FrameloreWatchActive, exp_alerts: *car}

  - name: old firings do not alert when Prometheus first sees them
    interval: 1m
    input_series:
      - {series: 'framelore_watch_active{watch="car",stream="drive"}', values: _x10 0x5}
      - {series: 'framelore_watch_fired_total{watch="car",stream="drive"}', values: _x10 7x5}
      - {series: 'framelore_watch_fired_created{watch="car",stream="drive"}', values: _x10 0x5}
    alert_rule_test:
      - {eval_time: 10m30s, alertname: FrameloreWatchActive}
      - {eval_time: 11m30s, alertname: FrameloreWatchActive}

  - name: a stream that stays down alerts, and one that blinks or is paused does not
    interval: 15s
    input_series:
      - {series: 'framelore_stream_up{stream="door"}', values: 1 1 0x10}
      - {series: 'framelore_stream_up{stream="blinks"}', values: 1 1 1 0 1x10}
      - {series: 'framelore_stream_up{stream="paused"}', values: 1 0 stale}
    alert_rule_test:
      - eval_time: 1m10s
        alertname: FrameloreStreamDown
        exp_alerts:
          - exp_labels: {severity: critical, stream: door}
            exp_annotations: {summary: The stream door is down. `framelore streams` gives the cause.}

  - name: a sense falls behind sooner than memory does
    interval: 1m
    input_series:
      - {series: 'framelore_stream_lag_seconds{stream="door",stage="sight"}', values: 20x5}
      - {series: 'framelore_stream_lag_seconds{stream="door",stage="hearing"}', values: 1 1 1 20 1}
      - {series: 'framelore_stream_lag_seconds{stream="door",stage="memory"}', values: 300x5}
      - {series: 'framelore_stream_lag_seconds{stream="yard",stage="memory"}', values: 1200x5}
    alert_rule_test:
      - eval_time: 3m30s
        alertname: FrameloreFallingBehind
        exp_alerts:
          - exp_labels: {severity: warning, stream: door, stage: sight}
            exp_annotations: {summary: "door: sight is 20s behind."}
          - exp_labels: {severity: warning, stream: yard, stage: memory}
            exp_annotations: {summary: "yard: memory is 20m 0s behind."}

  - name: a model server is away, and a budget is spent
    interval: 1m
    input_series:
      - {series: 'framelore_model_server_up{endpoint="served"}', values: 1 0x5}
      - {series: 'framelore_model_server_up{endpoint="served.endpoints.big"}', values: 1 1 1 0 1}
      - {series: 'framelore_token_budget_spent{use="background"}', values: 0 1x5}
      - {series: 'framelore_token_budget_spent{use="questions"}', values: 0x5}
    alert_rule_test:
      - eval_time: 3m30s
        alertname: FrameloreModelServerAway
        exp_alerts:
          - exp_labels: {severity: warning, endpoint: served}
            exp_annotations: {summary: "The model server of served is away, or refuses its settings."}
      - eval_time: 2m
        alertname: FrameloreTokenBudgetSpent
        exp_alerts:
          - exp_labels: {severity: warning, use: background}
            exp_annotations: {summary: Today's tokens for background are spent.}

  - name: a disk is nearly full by its share or by its bytes
    interval: 1m
    input_series:
      - {series: 'framelore_disk_free_bytes{instance="large"}', values: 40e9x6}
      - {series: 'framelore_disk_size_bytes{instance="large"}', values: 1000e9x6}
      - {series: 'framelore_disk_free_bytes{instance="small"}', values: 1e9x6}
      - {series: 'framelore_disk_size_bytes{instance="small"}', values: 8e9x6}
      - {series: 'framelore_disk_free_bytes{instance="roomy"}', values: 40e9x6}
      - {series: 'framelore_disk_size_bytes{instance="roomy"}', values: 100e9x6}
    alert_rule_test:
      - eval_time: 6m
        alertname: FrameloreDiskNearlyFull
        exp_alerts:
          - exp_labels: {severity: critical, instance: large}
            exp_annotations: {summary: The data folder's disk has 40GB left.}
          - exp_labels: {severity: critical, instance: small}
            exp_annotations: {summary: The data folder's disk has 1GB left.}

  - name: a forget that is stuck alerts, and one that takes some minutes does not
    interval: 1m
    input_series:
      - {series: 'framelore_forget_unfinished{instance="stuck"}', values: 1x40}
      - {series: 'framelore_forget_unfinished{instance="slow"}', values: 0x25 1x10 0x5}
    alert_rule_test:
      - eval_time: 35m
        alertname: FrameloreForgetUnfinished
        exp_alerts:
          - exp_labels: {severity: critical, instance: stuck}
            exp_annotations: {summary: What was to be forgotten is still on the disk. The log says why.}

  - name: answers fail where errors are both several and a large share
    interval: 1m
    input_series:
      - {series: 'framelore_questions_total{instance="bad",status="error",method="auto"}', values: 0x4 4x5}
      - {series: 'framelore_questions_total{instance="bad",status="answered",method="now"}', values: 0x4 4x5}
      - {series: 'framelore_questions_total{instance="once",status="error",method="auto"}', values: 0x4 1x5}
      - {series: 'framelore_questions_total{instance="busy",status="error",method="auto"}', values: 0x4 4x5}
      - {series: 'framelore_questions_total{instance="busy",status="unknown",method="now"}', values: 0x4 90x5}
    alert_rule_test:
      - eval_time: 10m
        alertname: FrameloreAnswersFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: 50% of the last 10 minutes' questions ended in an error.}

  - name: alerts are stuck, and the daemon is gone
    interval: 1m
    input_series:
      - {series: 'framelore_alerts_waiting{target="mqtt"}', values: 2x6}
      - {series: 'framelore_alerts_waiting{target="webhook.phone"}', values: 0 0 0 0 1 1 1}
      - {series: 'up{job="framelore",instance="box:8420"}', values: 1 0x5}
      - {series: 'up{job="other",instance="box:9100"}', values: 0x6}
    alert_rule_test:
      - eval_time: 6m
        alertname: FrameloreAlertsUndelivered
        exp_alerts:
          - exp_labels: {severity: critical, target: mqtt}
            exp_annotations: {summary: 2 alerts wait for mqtt.}
      - eval_time: 3m
        alertname: FrameloreUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: framelore, instance: "box:8420"}
            exp_annotations: {summary: "framelore at box:8420 can't be scraped."}

  - name: a lasting overload alerts, and captions that wait do not
    interval: 1m
    input_series:
      - {series: 'framelore_shedding{work="captions"}', values: 1x7}
      - {series: 'framelore_shedding{work="key_frames"}', values: 1x7}
      - {series: 'framelore_shedding{work="frames"}', values: 0x4 1x2}
    alert_rule_test:
      - eval_time: 6m
        alertname: FrameloreOverloaded
        exp_alerts:
          - exp_labels: {severity: warning, work: key_frames}
            exp_annotations: {summary: "The streams lag, and key_frames give way."}

  - name: recording stops, and goes on
    interval: 1m
    input_series:
      - {series: framelore_recording_stopped, values: 0 0 1 1 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: FrameloreRecordingStopped}
      - eval_time: 2m
        alertname: FrameloreRecordingStopped
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The disk is nearly full, so no video is recorded. Make room on it, or remove pins."}
      - {eval_time: 4m, alertname: FrameloreRecordingStopped}

  - name: a deletion alerts from the start of its wait until it is stopped
    interval: 1m
    input_series:
      - {series: 'framelore_deletion_wait_seconds{stream="door",kind="frames"}', values: 86340 86280 stale}
    alert_rule_test:
      - eval_time: 0m
        alertname: FrameloreDeletionWaiting
        exp_alerts:
          - exp_labels: {severity: warning, stream: door, kind: frames}
            exp_annotations:
              summary: "door: old frames will be deleted in 23h 59m 0s. `framelore streams keep door` stops that."
      - {eval_time: 2m, alertname: FrameloreDeletionWaiting}

  - name: a stream that has been kept for an hour alerts
    interval: 4m
    input_series:
      - {series: 'framelore_stream_kept{stream="door"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 59m, alertname: FrameloreStreamKept}
      - eval_time: 61m
        alertname: FrameloreStreamKept
        exp_alerts:
          - exp_labels: {severity: info, stream: door}
            exp_annotations: {summary: "Nothing of door is deleted for its age, until `framelore streams release`."}

  - name: a jump of the clock alerts for an hour, also one before the first scrape
    interval: 1m
    input_series:
      - {series: 'framelore_clock_jumps_total{instance="later"}', values: 0x9 1x70}
      - {series: 'framelore_clock_jumps_total{instance="boot"}', values: 1x80}
      - {series: 'framelore_clock_jumps_total{instance="steady"}', values: 0x80}
    alert_rule_test:
      - eval_time: 30m
        alertname: FrameloreClockJumped
        exp_alerts:
          - exp_labels: {severity: warning, instance: later}
            exp_annotations: {summary: The clock of later has jumped. Check that it is right.}
          - exp_labels: {severity: warning, instance: boot}
            exp_annotations: {summary: The clock of boot has jumped. Check that it is right.}
      - {eval_time: 75m, alertname: FrameloreClockJumped}

  - name: clips are deleted early
    interval: 1m
    input_series:
      - {series: 'framelore_shed_bytes_total{kind="clips"}', values: 0x2 9000x2}
      - {series: 'framelore_shed_bytes_total{kind="frames"}', values: 0x5}
    alert_rule_test:
      - eval_time: 4m
        alertname: FrameloreDeletingEarly
        exp_alerts:
          - exp_labels: {severity: warning, kind: clips}
            exp_annotations: {summary: "For lack of room on the disk, clips are deleted before their time."}

  - name: a watch that has had an error for a minute alerts until it is mended
    interval: 30s
    input_series:
      - {series: 'framelore_watch_broken{watch="maria"}', values: 0 1 1 1 1 0}
      - {series: 'framelore_watch_broken{watch="briefly"}', values: 0 1 0 0 0 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: FrameloreWatchBroken}
      - eval_time: 2m
        alertname: FrameloreWatchBroken
        exp_alerts:
          - exp_labels: {severity: critical, watch: maria}
            exp_annotations: {summary: "The watch maria does not work. `framelore watch` shows why."}
      - {eval_time: 3m, alertname: FrameloreWatchBroken}
