global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [records.yml, alerts.yml]

scrape_configs:
  - job_name: spep
    # Compose answers the service's name with the address of every replica.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9730
        refresh_interval: 10s
