# For compose.yaml. Elsewhere, keep the job names: the dashboard and the alerts select by them.
global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: backstory-gateway
    static_configs: [{targets: ["gateway:8080"]}]
  - job_name: backstory-memory
    static_configs: [{targets: ["memory:8080"]}]
  - job_name: backstory-inference
    static_configs: [{targets: ["inference:8080"]}]
