groups:
  - name: tracefs
    rules:
      # Events are labelled as they were written, so these need the plain names. An idle CPU has no IPC.
      - record: cpu:tracefs_ipc:rate5m
        expr: >
          sum without (event) (rate(tracefs_event_total{event="instructions"}[5m]))
          / (sum without (event) (rate(tracefs_event_total{event="cycles"}[5m])) > 0)

      - record: instance:tracefs_ipc:rate5m
        expr: >
          sum without (event, cpu) (rate(tracefs_event_total{event="instructions"}[5m]))
          / (sum without (event, cpu) (rate(tracefs_event_total{event="cycles"}[5m])) > 0)

      - alert: TracefsLosingRecords
        expr: sum without (cpu) (increase(tracefs_lost_records_total[5m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} dropped records of {{ $labels.set }}; read faster, or raise ring or backlog"

      - alert: TracefsLosingTrace
        expr: sum without (cpu) (increase(tracefs_aux_truncated_total[5m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has holes in the trace of {{ $labels.set }}; read faster, or raise aux"
