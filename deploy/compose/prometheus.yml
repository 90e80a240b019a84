global:
  scrape_interval: 15s

rule_files:
  - /etc/prometheus/rules.yml

scrape_configs:
  - job_name: framelore # FrameloreUnreachable looks for this name.
    static_configs:
      - targets: ["framelore:8420"]
    authorization:
      credentials_file: /run/secrets/read_token
