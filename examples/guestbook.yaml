# A web application with a volume and an Ingress. A POST adds a line to the book, and every request returns the book.
# Nothing in it is specific to Ebbtide except the image's name.
apiVersion: v1
kind: ConfigMap
metadata:
  name: guestbook
data:
  index.cgi: |
    #!/bin/sh
    if [ "$REQUEST_METHOD" = POST ]; then
      echo "$(head -c "${CONTENT_LENGTH:-0}" | head -c 200 | tr -d '\r\n')" >>/data/book && sync /data/book
    fi
    printf 'Content-Type: text/plain; charset=utf-8\r\n\r\n'
    cat /data/book
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: guestbook
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 64Mi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: guestbook
spec:
  # The volume is mounted on one node at a time.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: guestbook }
  template:
    metadata:
      labels: { app: guestbook }
    spec:
      containers:
        - name: guestbook
          image: ebbtide.local/busybox:1
          # A process with PID 1 ignores SIGTERM unless it handles it, and would delay each hibernation by 30 seconds.
          command: [sh, -c, 'trap "exit 0" TERM; touch /data/book; httpd -f -p 8080 -h /www & wait']
          ports:
            - containerPort: 8080
          readinessProbe:
            tcpSocket: { port: 8080 }
            periodSeconds: 1
          resources:
            requests: { cpu: 100m, memory: 32Mi }
          volumeMounts:
            - { name: program, mountPath: /www/cgi-bin }
            - { name: data, mountPath: /data }
      volumes:
        - name: program
          configMap: { name: guestbook, defaultMode: 0555 }
        - name: data
          persistentVolumeClaim: { claimName: guestbook }
---
apiVersion: v1
kind: Service
metadata:
  name: guestbook
spec:
  selector: { app: guestbook }
  ports:
    - { name: http, port: 80, targetPort: 8080 }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: guestbook
spec:
  rules:
    - http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: guestbook, port: { name: http } }
