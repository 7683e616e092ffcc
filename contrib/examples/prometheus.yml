# Scrapes each machine's node_exporter, which passes on the mount's metrics.prom.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - tracefs-rules.yml

scrape_configs:
  - job_name: node
    static_configs:
      - targets: ["localhost:9100"] # one for each machine
