apiVersion: apps/v1
kind: DaemonSet
metadata: { name: exporter, namespace: monitoring }
spec:
  selector: { matchLabels: { app: exporter } }
  template:
    metadata: { labels: { app: exporter } }
    spec:
      tolerations: [{ operator: Exists }]
      containers:
        - name: app
          image: ebbtide.local/busybox:1
          command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
          resources: { requests: { cpu: 200m, memory: 128Mi } }
