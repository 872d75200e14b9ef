# A web application behind a load balancer. Applying it rents a node, and deleting it releases the node.
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  index.html: |
    <!doctype html>
    <title>Ebbtide</title>
    <h1>Hello from a rented node</h1>
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: ebbtide.local/busybox:1
          command: [sh, -c, 'trap "exit 0" TERM; httpd -f -p 8080 -h /www & wait']
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet: { path: /, port: 8080 }
            periodSeconds: 2
          # Nodes are chosen by what pods request.
          resources:
            requests: { cpu: 100m, memory: 32Mi }
          volumeMounts:
            - { name: pages, mountPath: /www }
      volumes:
        - name: pages
          configMap: { name: web }
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  type: LoadBalancer
  selector: { app: web }
  ports:
    - { name: http, port: 80, targetPort: 8080 }
