# For a Prometheus in the cluster, where the Prometheus operator isn't used. It must be allowed to
# list the pods of the namespace `backstory`, and have ca.crt of the Secret backstory-tls.
global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: backstory
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [backstory]}
    tls_config: {ca_file: ca.crt, server_name: backstory-gateway}
    relabel_configs:
      - source_labels:
          - __meta_kubernetes_pod_label_app_kubernetes_io_name
          - __meta_kubernetes_pod_container_port_name
        regex: backstory;http
        action: keep
      # The dashboard and the alerts select by the job's name.
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
        replacement: backstory-$1
        target_label: job
      # The other two services' metrics are plain HTTP.
      - source_labels: [job]
        regex: backstory-gateway
        replacement: https
        target_label: __scheme__
