apiVersion: 1
providers:
  - name: spep
    type: file
    options:
      path: /etc/grafana/dashboards
