# Two clusters for `ebb apply -f`: one that can't be deleted, and one that deletes itself.
apiVersion: ebbtide.dev/v1alpha1
kind: Cluster
metadata:
  name: shop
  labels:
    env: production
spec:
  protected: true
  idleAfter: 15m
  scaling:
    maxNodes: 3
---
apiVersion: ebbtide.dev/v1alpha1
kind: Cluster
metadata:
  name: pr-42
  labels:
    env: preview
spec:
  ttl: 8h
  sleepAfter: 1m
