# An example: prometheus --config.file deploy/prometheus/prometheus.yml
global:
  scrape_interval: 15s # The rules work with up to 1m.

rule_files:
  - rules.yml

scrape_configs:
  - job_name: framelore # FrameloreUnreachable looks for this name.
    static_configs:
      - targets: ["127.0.0.1:8420"]
    # With FRAMELORE_TOKEN set:
    # authorization:
    #   credentials_file: /etc/prometheus/framelore-token
