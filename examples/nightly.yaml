# The cluster sleeps all day. It is woken for this job, rents a node, releases it, and sleeps again.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: '0 3 * * *'
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: report
              image: ebbtide.local/busybox:1
              command: [sh, -c, 'echo "The report of $(date -u +%F) is done."']
              resources:
                requests: { cpu: 100m, memory: 32Mi }
