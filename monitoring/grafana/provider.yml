apiVersion: 1
providers:
  - name: Backstory
    options: {path: /etc/grafana/dashboards}
