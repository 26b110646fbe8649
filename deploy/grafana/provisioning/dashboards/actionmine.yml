apiVersion: 1
providers:
  - name: actionmine
    type: file
    options:
      path: /var/lib/grafana/dashboards/actionmine
