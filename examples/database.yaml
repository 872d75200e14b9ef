# A StatefulSet with a durable volume. The data in /data outlasts the pod and its node.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  selector:
    matchLabels: { app: db }
  template:
    metadata:
      labels: { app: db }
    spec:
      containers:
        - name: db
          image: ebbtide.local/busybox:1
          command: [sh, -c, 'trap "exit 0" TERM; while true; do sleep 1; done']
          resources:
            requests: { cpu: 100m, memory: 32Mi }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
