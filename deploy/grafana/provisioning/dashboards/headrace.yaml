apiVersion: 1
providers:
  - name: headrace
    folder: Headrace
    type: file
    options:
      path: /var/lib/grafana/dashboards  # where deploy/grafana/dashboards is mounted
