apiVersion: apps/v1
kind: Deployment
metadata: { name: dashboard, namespace: monitoring }
spec:
  replicas: 2
  selector: { matchLabels: { app: dashboard } }
  template:
    metadata: { labels: { app: dashboard } }
    spec:
      nodeSelector: { kubernetes.io/os: linux }
      containers:
        - name: app
          image: ebbtide.local/busybox:1
          command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
          resources: { requests: { cpu: 350m, memory: 512Mi } }
