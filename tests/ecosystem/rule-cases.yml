rule_files:
  - ../../contrib/examples/tracefs-rules.yml

tests:
  - interval: 1m
    input_series:
      - { series: 'tracefs_event_total{instance="a",set="default",cpu="0",event="cycles"}', values: 0+600x10 }
      - { series: 'tracefs_event_total{instance="a",set="default",cpu="0",event="instructions"}', values: 0+1200x10 }
      - { series: 'tracefs_event_total{instance="a",set="default",cpu="1",event="cycles"}', values: 0+1800x10 }
      - { series: 'tracefs_event_total{instance="a",set="default",cpu="1",event="instructions"}', values: 0+1800x10 }
      - { series: 'tracefs_event_total{instance="a",set="default",cpu="2",event="cycles"}', values: 0x10 }
      - { series: 'tracefs_event_total{instance="a",set="default",cpu="2",event="instructions"}', values: 0x10 }
      - { series: 'tracefs_lost_records_total{instance="a",set="default",cpu="0"}', values: 3x6 9x4 }
      - { series: 'tracefs_aux_truncated_total{instance="a",set="pt",cpu="0"}', values: 0x6 1x4 }
    promql_expr_test:
      - expr: cpu:tracefs_ipc:rate5m
        eval_time: 10m
        exp_samples:
          - { labels: 'cpu:tracefs_ipc:rate5m{instance="a",set="default",cpu="0"}', value: 2 }
          - { labels: 'cpu:tracefs_ipc:rate5m{instance="a",set="default",cpu="1"}', value: 1 }
      - expr: instance:tracefs_ipc:rate5m
        eval_time: 10m
        exp_samples:
          - { labels: 'instance:tracefs_ipc:rate5m{instance="a",set="default"}', value: 1.25 }
      - expr: count(ALERTS)
        eval_time: 5m
        exp_samples: []
      - expr: count by (alertname, set) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="TracefsLosingRecords",set="default"}', value: 1 }
          - { labels: '{alertname="TracefsLosingTrace",set="pt"}', value: 1 }
