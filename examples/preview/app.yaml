# The application of a preview environment. preview.sh fills in the two variables.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: preview
spec:
  selector:
    matchLabels: { app: preview }
  template:
    metadata:
      labels: { app: preview }
    spec:
      containers:
        - name: web
          # A real project uses the image that CI built from the revision.
          image: '${IMAGE}'
          env:
            - { name: REVISION, value: '${REVISION}' }
          command:
            - sh
            - -c
            - trap "exit 0" TERM; echo "This is revision $REVISION." >/www/index.html; httpd -f -p 8080 -h /www & wait
          readinessProbe:
            httpGet: { path: /, port: 8080 }
            periodSeconds: 1
          resources:
            requests: { cpu: 100m, memory: 32Mi }
          volumeMounts:
            - { name: pages, mountPath: /www }
      volumes:
        - { name: pages, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: preview
spec:
  selector: { app: preview }
  ports:
    - { name: http, port: 80, targetPort: 8080 }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: preview
  annotations:
    ebbtide.dev/https-redirect: 'true'
    # Crawlers and browsers ask for these by themselves.
    ebbtide.dev/no-wake-paths: /robots.txt,/favicon.ico
spec:
  defaultBackend:
    service: { name: preview, port: { name: http } }
