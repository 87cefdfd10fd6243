# Each agent has `metrics_listen = ":9959"` in its [http] table.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: headroom
    scrape_interval: 15s
    static_configs:
      - targets: ["runner-1.example.com:9959", "runner-2.example.com:9959"]
