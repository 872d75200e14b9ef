apiVersion: apps/v1
kind: Deployment
metadata: { name: storefront }
spec:
  replicas: 3
  selector: { matchLabels: { app: storefront } }
  template:
    metadata: { labels: { app: storefront } }
    spec:
      containers:
        - name: app
          image: ebbtide.local/busybox:1
          command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
          resources: { requests: { cpu: 100m, memory: 64Mi } }
        - name: sidecar
          image: ebbtide.local/busybox:1
          command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
          resources: { requests: { cpu: 20m, memory: 32Mi } }
---
apiVersion: v1
kind: Service
metadata: { name: storefront }
spec:
  selector: { app: storefront }
  ports: [{ port: 80 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: orders }
spec:
  replicas: 2
  selector: { matchLabels: { app: orders } }
  template:
    metadata: { labels: { app: orders } }
    spec:
      containers:
        - name: app
          image: ebbtide.local/busybox:1
          command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
          resources: { requests: { cpu: 150m, memory: 256Mi } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: cache }
spec:
  selector: { matchLabels: { app: cache } }
  template:
    metadata: { labels: { app: cache } }
    spec:
      containers:
        - name: app
          image: ebbtide.local/busybox:1
          command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
