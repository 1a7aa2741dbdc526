apiVersion: 1
providers:
  - {name: stream-iforest, type: file, options: {path: /etc/grafana/dashboards}}
